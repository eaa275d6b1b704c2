-- A line is one step further in than the line that opens the bracket around it.

local M = {}

--- Bounds the search for an opening bracket in a huge file.
local SEARCH_MS = 200

---@param line integer
---@param column integer
---@return boolean
local function is_text(line, column)
  local group = vim.fn.synIDattr(vim.fn.synID(line, column, 0), "name")
  return group:find("Comment") ~= nil
    or group:find("String") ~= nil
    or group == "autoCharacter"
    or group == "autoHoleMark"
end

--- Whether a string or a comment runs on into the line.
---@param line integer
---@return boolean
local function continues_text(line)
  local region = vim.fn.synstack(line - 1, vim.fn.col({ line - 1, "$" }))[1]
  return region == vim.fn.hlID("autoString") or region == vim.fn.hlID("autoBlockComment")
end

---@param line integer
---@return integer columns -1 keeps the line as it is
function M.of_line(line)
  if continues_text(line) then
    return -1
  end
  vim.fn.cursor(line, 1)
  local closes = vim.fn.getline(line):find("^%s*[%])}]") ~= nil
  local opener = vim.fn.searchpair("[[({]", "", "[])}]", "bnW", function()
    return is_text(vim.fn.line("."), vim.fn.col("."))
  end, 0, SEARCH_MS)
  if opener <= 0 then
    return 0
  end
  return vim.fn.indent(opener) + (closes and 0 or vim.fn.shiftwidth())
end

return M
