local M = {}

--- What is going on, or "" if nothing is. Each `%` is doubled, as a status line needs.
---@return string
function M.statusline()
  return (require("autolive.status").text():gsub("%c", " "):gsub("%%", "%%%%"))
end

return M
