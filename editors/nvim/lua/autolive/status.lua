-- What is going on, for the status line.

local M = {}

---@class autolive.Session
---@field board string
---@field phase "starting"|"live"|"not applied"|"trapped"|"rolled back"
---@field patch_ms? number

---@type autolive.Session?
local session
--- The last run or test, and how it stands.
---@type string?
local job

local PHASES =
  { started = "live", patched = "live", rejected = "not applied", trap = "trapped", rolled_back = "rolled back" }

local function changed()
  vim.api.nvim_exec_autocmds("User", { pattern = "AutoliveStatus", modeline = false })
  vim.cmd.redrawstatus({ bang = true })
end

---@param board string? nil when the session has ended
function M.set_session(board)
  session = board and { board = board, phase = "starting" } or nil
  job = not board and job or nil
  changed()
end

---@param text string?
function M.set_job(text)
  job = text
  changed()
end

---@param event autolive.Event
function M.follow(event)
  if not session then
    return
  end
  local is_mended = event.event == "unchanged" and session.phase == "not applied"
  local phase = is_mended and "live" or PHASES[event.event]
  if phase then
    session.phase = phase
    session.patch_ms = event.total_us and event.total_us / 1000 or session.patch_ms
    changed()
  end
end

---@param live autolive.Session
---@return string
local function headline(live)
  if live.phase == "starting" then
    return "starting on " .. live.board
  end
  local detail = live.phase ~= "live" and live.phase or live.patch_ms and ("patched in %.1f ms"):format(live.patch_ms)
  return "live on " .. live.board .. (detail and " · " .. detail or "")
end

---@return string
function M.text()
  local live = session and headline(session)
  return live and job and live .. " | " .. job or live or job or ""
end

return M
