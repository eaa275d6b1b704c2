vim.filetype.add({ extension = { zio = "zio" } })
