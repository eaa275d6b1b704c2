-- A second Neovim, in a terminal of this one. Tests type into it, and read its screen and its files.

local PATIENCE_MS = 60000
local INIT = [[
vim.opt.runtimepath:prepend(vim.env.PLUGIN)
vim.o.statusline = "%t %m <%{%v:lua.require'autolive'.statusline()%}>"
vim.o.cmdheight = 3
vim.o.swapfile = false
vim.diagnostic.config({ virtual_text = true })
]]

---@class Editor
---@field home string a folder of its own, with the fixture in `project`
---@field screen integer
---@field job integer
local Editor = {}
Editor.__index = Editor

---@type Editor[]
local open = {}

--- Opens the fixture's `main.at`. The binary is in `~/.cargo/bin`, and not on the `PATH`.
---@param options? { has_binary?: boolean, file?: string }
---@return Editor
function Editor.start(options)
  options = options or {}
  local self = setmetatable({ home = vim.fn.tempname() }, Editor)
  self:write("../init.lua", INIT)
  vim.system({ "cp", "-R", "../fixture/.", self:path("") }):wait()
  if options.has_binary ~= false then
    local binary = vim.fs.abspath(assert(vim.env.AUTOLIVE, "set AUTOLIVE to the binary"))
    vim.fn.mkdir(self.home .. "/.cargo/bin", "p")
    assert(vim.uv.fs_symlink(binary, self.home .. "/.cargo/bin/autolive"))
  end

  vim.o.columns, vim.o.lines = 160, 50
  vim.cmd.enew()
  self.screen = vim.api.nvim_get_current_buf()
  self.job = vim.fn.jobstart({ vim.v.progpath, "-i", "NONE", "-u", "../init.lua", options.file or "src/main.at" }, {
    term = true,
    cwd = self:path(""),
    clear_env = true,
    env = { HOME = self.home, PATH = "/usr/bin:/bin", LANG = "C.UTF-8", PLUGIN = vim.fn.getcwd() },
  })
  table.insert(open, self)
  -- A lens shows that the server has the file.
  self:sees(options.has_binary == false and "fn main" or "[Ll]ive")
  return self
end

function Editor.close_all()
  for _, editor in ipairs(open) do
    vim.fn.jobstop(editor.job)
    vim.fn.jobwait({ editor.job }, PATIENCE_MS)
    vim.api.nvim_buf_delete(editor.screen, { force = true })
  end
  open = {}
end

---@param file string
---@return string
function Editor:path(file)
  return vim.fs.normalize(self.home .. "/project/" .. file)
end

---@param file string
---@param text string
function Editor:write(file, text)
  vim.fn.mkdir(self:path(""), "p")
  vim.fn.mkdir(vim.fs.dirname(self:path(file)), "p")
  vim.fn.writefile(vim.split(text, "\n"), self:path(file))
end

---@param file string
---@return string
function Editor:read(file)
  return table.concat(vim.fn.readfile(self:path(file)), "\n")
end

---@return string
function Editor:text()
  return table.concat(vim.api.nvim_buf_get_lines(self.screen, 0, -1, false), "\n")
end

---@param keys string
function Editor:type(keys)
  vim.fn.chansend(self.job, keys)
end

--- Runs an Ex command, from any mode.
---@param command string
function Editor:run(command)
  self:type("\28\14:" .. command .. "\r")
end

---@param what string
---@param condition fun(): any
function Editor:waits_for(what, condition)
  local is_met = vim.wait(PATIENCE_MS, function()
    return condition() and true or false
  end, 20)
  if not is_met then
    error(("gave up waiting for %s; the screen is:\n%s"):format(what, self:text()), 3)
  end
end

--- Waits for a Lua pattern to be on the screen, and gives its capture.
---@param pattern string
---@return string
function Editor:sees(pattern)
  local found
  self:waits_for(pattern, function()
    found = self:text():match(pattern)
    return found
  end)
  return found
end

---@param pattern string
function Editor:sees_no(pattern)
  self:waits_for("the end of " .. pattern, function()
    return not self:text():find(pattern)
  end)
end

function Editor:go_live()
  self:run("Autolive start")
  self:sees("<live on sim>")
end

return Editor
