-- This takes `.at` from Autotest, to which Neovim gives it.
vim.filetype.add({ extension = { at = "auto" } })
