-- Finding the server, and talking to it.

local M = {}

M.INSTALL = "To install it, run `cargo install --locked --path server/cli` in a checkout of autolive."

--- How long completion waits for the server.
local PATIENCE_MS = 2000

---@return string
function M.find_binary()
  local installed = vim.fs.joinpath(vim.env.CARGO_HOME or vim.fs.normalize("~/.cargo"), "bin", "autolive")
  return vim.fn.executable("autolive") == 0 and vim.fn.executable(installed) == 1 and installed or "autolive"
end

--- The binary that the configuration names, unless its `cmd` is a function.
---@return string?
function M.binary()
  local cmd = vim.lsp.config.autolive.cmd
  return type(cmd) == "table" and cmd[1] or nil
end

---@return vim.lsp.Client?
function M.client()
  return vim.lsp.get_clients({ name = "autolive" })[1]
end

---@param message string
function M.complain(message)
  vim.notify("autolive: " .. message, vim.log.levels.ERROR)
end

--- As `client`, but it tells the user why there is none.
---@return vim.lsp.Client?
function M.needed_client()
  local client, binary = M.client(), M.binary()
  if not client and binary and vim.fn.executable(binary) == 0 then
    M.complain(("`%s` was not found. %s"):format(binary, M.INSTALL))
  elseif not client then
    M.complain("the server is not running; it starts when you open a .at or .zio file")
  end
  return client
end

---@param command string
---@param arguments any[]
---@return lsp.ExecuteCommandParams
local function request_of(command, arguments)
  return { command = "autolive." .. command, arguments = arguments }
end

---@param command string
---@param arguments any[]
---@param on_answer? fun(answer: any)
function M.execute(command, arguments, on_answer)
  local client = M.needed_client()
  if client then
    client:request("workspace/executeCommand", request_of(command, arguments), function(problem, answer)
      if problem then
        M.complain(problem.message)
      elseif on_answer then
        on_answer(answer ~= vim.NIL and answer or nil)
      end
    end)
  end
end

--- Waits for a list, which is empty if the server has none to give.
---@param command string
---@param arguments any[]
---@return any[]
function M.list(command, arguments)
  local client = M.client()
  local answer = client and client:request_sync("workspace/executeCommand", request_of(command, arguments), PATIENCE_MS)
  return answer and type(answer.result) == "table" and answer.result or {}
end

---@param client vim.lsp.Client
---@param board string "" for the default
function M.set_board(client, board)
  client.settings = vim.tbl_deep_extend("force", client.settings, { autolive = { board = board } })
  client:notify("workspace/didChangeConfiguration", { settings = client.settings })
end

--- Neovim tells a server only of the folder that it was started for.
---@param client vim.lsp.Client
---@param buffer integer
function M.add_folder_of(client, buffer)
  local root = vim.fs.root(buffer, "pac.at")
  if not root then
    return
  end
  local folder = { uri = vim.uri_from_fname(root), name = root }
  client.workspace_folders = client.workspace_folders or {}
  for _, known in ipairs(client.workspace_folders) do
    if known.uri == folder.uri then
      return
    end
  end
  table.insert(client.workspace_folders, folder)
  client:notify("workspace/didChangeWorkspaceFolders", { event = { added = { folder }, removed = {} } })
end

return M
