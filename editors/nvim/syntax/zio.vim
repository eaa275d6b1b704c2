" The tokens of Zio. The server's semantic tokens then tell names apart.

if exists('b:current_syntax')
  finish
endif

" Every token is matched whole, so nothing is found in the middle of a name. Of two that start together, the later wins.
let s:part = '[^][(){}[:space:],''";#]'
function! s:token(group, pattern, options = '') abort
  execute printf('syntax match %s /%s%s\@!/ %s', a:group, a:pattern, s:part, a:options)
endfunction
function! s:heads(group, words, options = '') abort
  call s:token(a:group, '(\@1<=\%(' .. join(split(a:words), '\|') .. '\)', a:options)
endfunction

call s:token('zioName', s:part .. '\+')
call s:token('zioKeyword', ':' .. s:part .. '*')
call s:token('zioHint', '\^\u' .. s:part .. '*')
call s:token('zioConstant', '\%(nil\|true\|false\)')
call s:token('zioNumber', '\c[-+]\?\%(\%(\d\+\.\?\d*\|\.\d\+\)\%(e[-+]\?\d\+\)\?\|inf\|infinity\|nan\)')
call s:heads('zioSpecial', 'and call-next-method case catch cond do doseq dotimes export finally fn handler-bind if if-let')
call s:heads('zioSpecial', 'in-package let let\* loop module or quasiquote quote recur require restart-case set! setf')
call s:heads('zioSpecial', 'syntax-rules try unwind-protect when when-let when-not with-fuel with-handlers with-restart')
call s:heads('zioDefine', 'def defpackage')
call s:heads('zioDefine', 'defn defmacro defgeneric defmethod', 'skipwhite nextgroup=zioFunction,zioResultHint')
call s:heads('zioDefine', 'defclass defstruct', 'skipwhite nextgroup=zioClass')
call s:token('zioClass', '[`~]\@!' .. s:part .. '\+', 'contained')
call s:token('zioFunction', '[`~]\@!' .. s:part .. '\+', 'contained')
call s:token('zioResultHint', '\^\u' .. s:part .. '*', 'contained skipwhite nextgroup=zioFunction')
syntax match zioMark /\~@\|['`~]/

execute 'syntax match zioCharacter /#\\\%(' .. s:part .. '\+\|.\)/'
syntax match zioStringEscape /\\[ntr\\"]/ contained
syntax region zioString start=/"/ end=/"/ contains=zioStringEscape,@Spell

syntax keyword zioCommentTodo TODO FIXME contained
syntax match zioComment /;.*/ contains=zioCommentTodo,@Spell
syntax match zioDocComment /;;.*/ contains=zioCommentTodo,@Spell

" A string can run over many lines, and its two ends look alike.
syntax sync fromstart

for [s:group, s:look] in items(#{
      \ Character: 'Character', Class: 'Type', Comment: 'Comment', CommentTodo: 'Todo', Constant: 'Constant',
      \ Define: 'Keyword', DocComment: 'SpecialComment', Function: 'Function', Hint: 'Type', Keyword: 'Constant',
      \ Mark: 'Special', Number: 'Number', ResultHint: 'Type', Special: 'Keyword', String: 'String',
      \ StringEscape: 'SpecialChar'})
  execute 'highlight default link zio' .. s:group s:look
endfor

let b:current_syntax = 'zio'
