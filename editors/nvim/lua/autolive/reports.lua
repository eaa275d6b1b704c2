-- Passes the server's notifications on to the output buffer and the status line.

local output = require("autolive.output")
local status = require("autolive.status")

local M = {}

--- Only the fields that this plugin reads.
---@class autolive.Event
---@field event string
---@field summary string
---@field text? string
---@field name? string
---@field total_us? number

--- What must not be missed when the output is out of sight.
local LEVELS = {
  trap = vim.log.levels.WARN,
  rejected = vim.log.levels.WARN,
  rolled_back = vim.log.levels.WARN,
  notice = vim.log.levels.INFO,
  status = vim.log.levels.INFO,
}

---@param event autolive.Event
function M.on_event(_, event)
  if event.event == "output" then
    output.append(event.text)
  elseif event.event == "value" or event.event == "unwatched" then
    output.set_watch(event.name, event.text)
  else
    output.append("» " .. event.summary)
    status.follow(event)
    if LEVELS[event.event] and not output.is_open() then
      vim.notify("autolive: " .. event.summary:match("[^\n]*"), LEVELS[event.event])
    end
  end
end

---@param change { state: "starting"|"stopped", board?: string }
function M.on_session(_, change)
  status.set_session(change.board)
  output.clear_watches()
  if change.state == "starting" then
    output.reveal()
  else
    output.append("» stopped")
  end
end

---@param change { title: string, state?: "started"|"passed"|"failed"|"stopped", text?: string }
function M.on_job(_, change)
  if change.text then
    return output.append(change.text)
  end
  local line = ("%s: %s"):format(change.title, change.state)
  output.append("» " .. line)
  status.set_job(line)
  if change.state == "started" then
    output.reveal()
  end
end

--- A server that has died cannot say that its session and its job have ended.
function M.on_exit()
  status.set_session(nil)
  status.set_job(nil)
  output.clear_watches()
end

return M
