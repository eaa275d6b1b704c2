-- The `key=value` options of the subcommands that run a program.

local server = require("autolive.server")

local M = {}

M.KEYS = { "board", "engine", "path", "probe", "speed" }

---@param text string a part of a chip's name, or ""
---@return { name: string, description: string }[]
function M.boards(text)
  return server.list("boards", text ~= "" and { text } or {})
end

--- The names that hold the text, in any case.
---@param text string
---@return string[]
function M.board_names(text)
  local names = {}
  for _, board in ipairs(M.boards(text)) do
    if board.name:lower():find(text:lower(), 1, true) then
      table.insert(names, board.name)
    end
  end
  return names
end

--- The file of the current window, or else of another, as when the cursor is in the output.
---@return string?
local function visible_source()
  for _, window in ipairs({ 0, unpack(vim.api.nvim_tabpage_list_wins(0)) }) do
    local buffer = vim.api.nvim_win_get_buf(window)
    if #vim.lsp.get_clients({ name = "autolive", bufnr = buffer }) > 0 then
      return vim.api.nvim_buf_get_name(buffer)
    end
  end
end

---@param keys string[]
---@param text string
---@return table? options
---@return string? problem
function M.parse(keys, text)
  local options = vim.empty_dict()
  options.path = visible_source()
  for word in text:gmatch("%S+") do
    local key, value = word:match("^(%a+)=(.+)$")
    if not vim.list_contains(keys, key) then
      return nil, ("`%s` is not one of %s=…"):format(word, table.concat(keys, "=…, "))
    elseif key == "speed" and not value:find("^%d+$") then
      return nil, "speed is a whole number of kHz"
    end
    options[key] = key == "speed" and tonumber(value) or key == "path" and vim.fs.abspath(value) or value
  end
  return options
end

---@param keys string[]
---@param word string
---@return string[]
function M.complete(keys, word)
  local key, value = word:match("^(%a+)=(.*)$")
  local found = {}
  if not key then
    found = vim.tbl_map(function(each)
      return each .. "="
    end, keys)
  elseif key == "engine" then
    found = { "engine=native", "engine=interp" }
  elseif key == "board" or key == "path" then
    local values = key == "board" and M.board_names(value) or vim.fn.getcompletion(value, "file")
    return vim.tbl_map(function(each)
      return key .. "=" .. each
    end, values)
  end
  return vim.tbl_filter(function(each)
    return vim.startswith(each, word)
  end, found)
end

return M
