if vim.b.did_indent then
  return
end
vim.b.did_indent = true

vim.bo.indentexpr = "v:lua.require'autolive.zio_indent'.of_line(v:lnum)"
vim.bo.indentkeys = "!^F,o,O"

vim.b.undo_indent = "setlocal indentexpr< indentkeys<"
