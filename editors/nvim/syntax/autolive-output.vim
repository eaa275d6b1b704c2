if exists('b:current_syntax')
  finish
endif

syntax match autoliveEvent /^» .*/
syntax match autoliveProblem /^» \%(trap\|not applied\|rolled back\|.*: failed$\).*/
syntax match autoliveWatch /^◆ .*/

highlight default link autoliveEvent Comment
highlight default link autoliveProblem WarningMsg
highlight default link autoliveWatch Identifier

let b:current_syntax = 'autolive-output'
