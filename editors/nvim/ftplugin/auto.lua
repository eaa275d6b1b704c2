if vim.b.did_ftplugin then
  return
end
vim.b.did_ftplugin = true

vim.bo.commentstring = "// %s"
vim.bo.comments = "s1:/*,mb:*,ex:*/,:///,://"
vim.bo.suffixesadd = ".at"
vim.opt_local.formatoptions:remove("t")
vim.opt_local.formatoptions:append("croql")
-- As the formatter lays it out.
vim.bo.expandtab = true
vim.bo.shiftwidth = 4
vim.bo.softtabstop = 4

vim.b.undo_ftplugin =
  "setlocal commentstring< comments< suffixesadd< formatoptions< expandtab< shiftwidth< softtabstop<"
