-- Keeps inlay hints and code lenses current. Both change with the running program, while the text stays as it is.

local M = {}

local draws_lenses_itself = vim.fn.has("nvim-0.12") == 1

--- Neovim's own refresh keeps the old hints if the window is drawn before the new ones come. Enabling them does not.
---@param buffer integer
local function refresh_hints(buffer)
  if vim.lsp.inlay_hint.is_enabled({ bufnr = buffer }) and vim.fn.bufwinid(buffer) ~= -1 then
    vim.lsp.inlay_hint.enable(true, { bufnr = buffer })
  end
end

--- For Neovim 0.11, whose own refresh is dropped while another is under way.
---@param client vim.lsp.Client
---@param buffer integer
local function request_lenses(client, buffer)
  local params = { textDocument = vim.lsp.util.make_text_document_params(buffer) }
  ---@diagnostic disable-next-line: deprecated
  client:request("textDocument/codeLens", params, vim.lsp.codelens.on_codelens, buffer)
end

--- Neovim 0.12 takes the spent timer of the last edit for a request to come, and so ignores every later refresh.
---@param buffer integer
local function forget_lens_timer(buffer)
  local provider = vim.tbl_get(package.loaded, "vim.lsp._capability", "all", "codelens", "active", buffer)
  if provider then
    provider.timer = nil
  end
end

---@param client vim.lsp.Client
---@param buffer integer
function M.attach(client, buffer)
  local group = vim.api.nvim_create_augroup("autolive.decorations." .. buffer, {})
  ---@param events string[]
  ---@param refresh fun()
  local function on(events, refresh)
    vim.api.nvim_create_autocmd(events, {
      group = group,
      buffer = buffer,
      callback = function()
        if vim.lsp.buf_is_attached(buffer, client.id) then
          refresh()
        end
      end,
    })
  end

  vim.lsp.inlay_hint.enable(true, { bufnr = buffer })
  on({ "BufWinEnter", "WinEnter" }, function()
    refresh_hints(buffer)
  end)
  if draws_lenses_itself then
    vim.lsp.codelens.enable(true, { bufnr = buffer })
  else
    request_lenses(client, buffer)
    on({ "TextChanged", "InsertLeave" }, function()
      request_lenses(client, buffer)
    end)
  end
end

---@type lsp.Handler
function M.on_hints_changed(_, _, context)
  local client = vim.lsp.get_client_by_id(context.client_id)
  for buffer in pairs(client and client.attached_buffers or {}) do
    refresh_hints(buffer)
  end
  return vim.NIL
end

---@type lsp.Handler
function M.on_lenses_changed(problem, params, context)
  local client = vim.lsp.get_client_by_id(context.client_id)
  if not client then
    return vim.NIL
  end
  for buffer in pairs(client.attached_buffers) do
    if draws_lenses_itself then
      forget_lens_timer(buffer)
    else
      request_lenses(client, buffer)
    end
  end
  local built_in = vim.lsp.handlers[context.method]
  return built_in and built_in(problem, params, context) or vim.NIL
end

return M
