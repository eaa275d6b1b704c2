" The tokens of Auto. The server's semantic tokens then tell names apart.

if exists('b:current_syntax')
  finish
endif

syntax iskeyword @,48-57,_,192-255

" These are matches, since a keyword would be found in a hyphenated name such as `wait-for`.
" Of two matches that start together, the later one wins.
let s:end = '\>\%(-\K\)\@!'
let s:name = '\K\k*\%(-\K\k*\)*'
function! s:words(group, words, after = '') abort
  execute printf('syntax match %s /\<\%%(%s\)%s%s/', a:group, join(split(a:words), '\|'), s:end, a:after)
endfunction

syntax match autoOperator /\.\.=\?\|[-+*/%&|^!?~<>=]/
execute 'syntax match autoName /\<' .. s:name .. '/'
execute 'syntax match autoFunction /\<' .. s:name .. '(\@=/'
execute 'syntax match autoType /\<\u\@=' .. s:name .. '/'
call s:words('autoConstant', '\u[A-Z0-9_]\+ nil null None')
call s:words('autoConditional', 'if else is')
call s:words('autoRepeat', 'for in loop while')
call s:words('autoKeyword', 'as break catch const continue fn let return task try var yield')
call s:words('autoInclude', 'use')
call s:words('autoModifier', 'mut pub shared static view')
call s:words('autoModifier', 'has move take', '\%(\s\+\%(\K\|(\)\)\@=')
call s:words('autoKeyword', 'type enum tag alias spec ext impl', '\%(\s\+\%(\%(in\|is\|as\|if\|else\)\>\)\@!\K\)\@=')
call s:words('autoBoolean', 'true false')
call s:words('autoSelf', 'self super')
call s:words('autoType', 'Some Ok Err bool byte char double f32 f64 float i8 i16 i32 i64 int str u8 u16 u32 u64 uint usize void')

syntax match autoNumber /\<\d[0-9_]*\%(\.\d[0-9_]*\)\?\%([eE][-+]\d\)\?\w*/
syntax match autoNumber /\<0[xXbB]\w*/
syntax match autoDirective /#\%(if\|for\|is\|{\@=\)/
syntax match autoAttribute /#\[[^]]*\]/

syntax match autoCharacter /'\%(\\.\|[^'\\]\)*'/
syntax match autoStringEscape /\\./ contained
syntax region autoString start=/"/ end=/"/ contains=autoStringEscape,@Spell
syntax region autoString start=/"""/ end=/""""\@!/ contains=autoStringEscape,@Spell
syntax region autoString matchgroup=autoString start=/\<c"/ end=/"/
syntax region autoString matchgroup=autoString start=/\<f"/ end=/"/ contains=autoStringEscape,autoHole,autoHoleName,@Spell
syntax region autoString matchgroup=autoString start=/\<f"""/ end=/""""\@!/ contains=autoStringEscape,autoHole,autoHoleName,@Spell
syntax region autoString start=/`/ end=/`/ contains=autoHole,autoHoleName,@Spell
syntax match autoHoleName /\$\K\k*\%(\.\K\k*\)*/ contained
syntax region autoHole matchgroup=autoHoleMark start=/\${/ end=/}/ contained contains=@autoCode,autoHoleBraces
syntax region autoHoleBraces start=/{/ end=/}/ contained contains=@autoCode,autoHoleBraces

syntax keyword autoCommentTodo TODO FIXME contained
syntax match autoComment "//.*" contains=autoCommentTodo,@Spell
syntax match autoDocComment "///.*" contains=autoCommentTodo,@Spell
syntax region autoBlockComment start="/\*" end="\*/" contains=autoCommentTodo,@Spell

syntax cluster autoCode contains=autoOperator,autoName,autoFunction,autoType,autoConstant,autoConditional,autoRepeat,
      \autoKeyword,autoModifier,autoBoolean,autoSelf,autoNumber,autoDirective,autoCharacter,autoString,autoBlockComment

" A string can run over many lines, and its two ends look alike.
syntax sync fromstart

for [s:group, s:look] in items(#{
      \ Attribute: 'PreProc', BlockComment: 'Comment', Boolean: 'Boolean', Character: 'Character', Comment: 'Comment',
      \ CommentTodo: 'Todo', Conditional: 'Conditional', Constant: 'Constant', Directive: 'PreCondit',
      \ DocComment: 'SpecialComment', Function: 'Function', HoleMark: 'Special', HoleName: 'Identifier',
      \ Include: 'Include', Keyword: 'Keyword', Modifier: 'StorageClass', Number: 'Number', Operator: 'Operator',
      \ Repeat: 'Repeat', Self: 'Special', String: 'String', StringEscape: 'SpecialChar', Type: 'Type'})
  execute 'highlight default link auto' .. s:group s:look
endfor

let b:current_syntax = 'auto'
