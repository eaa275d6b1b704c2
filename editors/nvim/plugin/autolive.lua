if vim.g.loaded_autolive then
  return
end
vim.g.loaded_autolive = true

if vim.fn.has("nvim-0.11") == 0 then
  vim.notify("autolive needs Neovim 0.11 or later", vim.log.levels.ERROR)
  return
end

vim.api.nvim_create_user_command("Autolive", function(call)
  require("autolive.commands").run(call.args)
end, {
  nargs = "+",
  desc = "Run, patch and watch the program",
  complete = function(_, line, cursor)
    return require("autolive.commands").complete(line:sub(1, cursor))
  end,
})

-- Not the configuration's `on_attach`, which one of the user's own would replace.
vim.api.nvim_create_autocmd("LspAttach", {
  group = vim.api.nvim_create_augroup("autolive", {}),
  callback = function(event)
    local client = vim.lsp.get_client_by_id(event.data.client_id)
    if client and client.name == "autolive" then
      require("autolive.server").add_folder_of(client, event.buf)
      require("autolive.decorations").attach(client, event.buf)
    end
  end,
})

vim.lsp.enable("autolive")
