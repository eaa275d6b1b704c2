if vim.b.did_ftplugin then
  return
end
vim.b.did_ftplugin = true

vim.bo.commentstring = ";; %s"
vim.bo.comments = ":;;,:;"
vim.bo.suffixesadd = ".zio"
vim.bo.iskeyword = "@,48-57,_,192-255,!,$,%,&,*,+,-,.,/,:,<,=,>,?,|"
vim.opt_local.formatoptions:remove("t")
vim.opt_local.formatoptions:append("cql")
vim.bo.expandtab = true
vim.bo.shiftwidth = 2
vim.bo.softtabstop = 2

vim.b.undo_ftplugin =
  "setlocal commentstring< comments< suffixesadd< iskeyword< formatoptions< expandtab< shiftwidth< softtabstop<"
