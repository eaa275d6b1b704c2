-- The buffer of what programs print and what happens to them. The watches stay on its last lines.

local M = {}

local KEPT_LINES = 5000
local LONGEST_LINE = 4000
local HEIGHT = 10
--- A program can print far faster than a window can be drawn.
local FLUSH_MS = 50

local buffer = -1
--- How many of the buffer's lines are output, and not watches.
local written = 0
---@type string[]
local pending = {}
---@type table<string, string>
local watches = {}
local is_flush_due = false

---@return integer
local function loaded_buffer()
  if vim.api.nvim_buf_is_loaded(buffer) then
    return buffer
  end
  if vim.api.nvim_buf_is_valid(buffer) then
    vim.api.nvim_buf_delete(buffer, { force = true })
  end
  buffer, written = vim.api.nvim_create_buf(false, true), 0
  vim.api.nvim_buf_set_name(buffer, "autolive://output")
  local options = vim.bo[buffer]
  -- With modelines on, a program could print its way to the editor's options.
  options.modeline, options.modifiable, options.undolevels = false, false, -1
  options.filetype = "autolive-output"
  return buffer
end

---@param text string
---@return string
local function fitted(text)
  return #text > LONGEST_LINE and text:sub(1, LONGEST_LINE + vim.str_utf_end(text, LONGEST_LINE)) .. "…" or text
end

local function flush()
  is_flush_due = false
  local target, lines = loaded_buffer(), pending
  local last = vim.api.nvim_buf_line_count(target)
  local following = vim.tbl_filter(function(window)
    return vim.api.nvim_win_get_cursor(window)[1] == last
  end, vim.fn.win_findbuf(target))
  local total = written + #lines
  for _, name in ipairs(M.watched()) do
    table.insert(lines, fitted(("◆ %s = %s"):format(name, watches[name]):gsub("\n", " ")))
  end

  vim.bo[target].modifiable = true
  vim.api.nvim_buf_set_lines(target, written, -1, false, lines)
  vim.api.nvim_buf_set_lines(target, 0, math.max(0, total - KEPT_LINES), false, {})
  vim.bo[target].modifiable = false
  written, pending = math.min(total, KEPT_LINES), {}
  for _, window in ipairs(following) do
    vim.api.nvim_win_set_cursor(window, { vim.api.nvim_buf_line_count(target), 0 })
  end
end

local function flush_soon()
  if not is_flush_due then
    is_flush_due = true
    vim.defer_fn(flush, FLUSH_MS)
  end
end

---@param text string
function M.append(text)
  for line in vim.gsplit(text, "\n", { plain = true }) do
    table.insert(pending, fitted(line))
  end
  if #pending > 2 * KEPT_LINES then
    pending = vim.list_slice(pending, #pending - KEPT_LINES + 1)
  end
  flush_soon()
end

---@param name string
---@param text string? nil ends the watch
function M.set_watch(name, text)
  watches[name] = text
  flush_soon()
end

function M.clear_watches()
  for name in pairs(watches) do
    M.set_watch(name, nil)
  end
end

---@return string[]
function M.watched()
  local names = vim.tbl_keys(watches)
  table.sort(names)
  return names
end

---@return boolean
function M.is_open()
  return vim.api.nvim_buf_is_valid(buffer) and vim.fn.bufwinid(buffer) ~= -1
end

--- Shows the buffer below all windows, and leaves the cursor where it is.
function M.open()
  if M.is_open() then
    return
  end
  local window = vim.api.nvim_open_win(loaded_buffer(), false, { split = "below", win = -1, height = HEIGHT })
  local options = vim.wo[window][0]
  options.number, options.relativenumber, options.spell, options.winfixheight = false, false, false, true
  vim.api.nvim_win_set_cursor(window, { vim.api.nvim_buf_line_count(buffer), 0 })
end

--- Opens it, unless the user would rather do that.
function M.reveal()
  if vim.g.autolive_open_output ~= false then
    M.open()
  end
end

function M.toggle()
  if M.is_open() then
    vim.api.nvim_win_close(vim.fn.bufwinid(buffer), false)
  else
    M.open()
  end
end

return M
