-- The subcommands of `:Autolive`.

local forms = require("autolive.forms")
local launch = require("autolive.launch")
local output = require("autolive.output")
local server = require("autolive.server")

local M = {}

---@class autolive.Subcommand
---@field run fun(text: string) takes the rest of the command line
---@field complete? fun(word: string, position: integer): string[]

---@param command string
---@return autolive.Subcommand
local function plain(command)
  return {
    run = function()
      server.execute(command, {})
    end,
  }
end

---@param command string
---@param keys string[]
---@return autolive.Subcommand
local function launcher(command, keys)
  return {
    run = function(text)
      local options, problem = launch.parse(keys, text)
      if problem then
        return server.complain(problem)
      end
      server.execute(command, { options })
    end,
    complete = function(word)
      return launch.complete(keys, word)
    end,
  }
end

--- Completes a first argument. Any part of a name will do, since names are qualified.
---@param names fun(word: string): string[]
---@return fun(word: string, position: integer): string[]
local function one_of(names)
  return function(word, position)
    return vim.tbl_filter(function(name)
      return name:lower():find(word:lower(), 1, true) ~= nil
    end, position == 1 and names(word) or {})
  end
end

local complete_variable = one_of(function()
  return server.list("variables", {})
end)

---@param name string
local function choose_board(name)
  local client = server.needed_client()
  if not client then
    return
  elseif name ~= "" then
    server.set_board(client, name == "default" and "" or name)
    return vim.notify("autolive: the board is now " .. name)
  end
  local boards = { { name = "default", description = "that of pac.at, or else sim" }, unpack(launch.boards("")) }
  vim.ui.select(boards, {
    prompt = "Board",
    format_item = function(board)
      return ("%s (%s)"):format(board.name, board.description)
    end,
  }, function(board)
    if board then
      choose_board(board.name)
    end
  end)
end

---@type table<string, autolive.Subcommand>
local SUBCOMMANDS = {
  start = launcher("start", launch.KEYS),
  flash = launcher("flash", launch.KEYS),
  run = launcher("run", launch.KEYS),
  test = launcher("test", { "filter", unpack(launch.KEYS) }),
  stop = plain("stop"),
  restart = plain("restart"),
  status = plain("status"),
  expand = { run = forms.expand },
  evaluate = { run = forms.evaluate },
  output = { run = output.toggle },
  board = {
    run = choose_board,
    complete = one_of(function(word)
      return { "default", unpack(launch.board_names(word)) }
    end),
  },
  watch = {
    run = function(name)
      name = name ~= "" and name or vim.fn.expand("<cword>")
      server.execute("watch", { name })
      output.open()
    end,
    complete = complete_variable,
  },
  unwatch = {
    run = function(name)
      server.execute("unwatch", name ~= "" and { name } or {})
    end,
    complete = one_of(output.watched),
  },
  set = {
    run = function(text)
      local name, value = text:match("^(%S+)%s+(.+)$")
      if not name then
        return server.complain("set takes a name and a value")
      end
      server.execute("set", { name, value })
    end,
    complete = complete_variable,
  },
}

---@param prefix string
---@return string[]
local function names_from(prefix)
  local names = vim.tbl_filter(function(name)
    return vim.startswith(name, prefix)
  end, vim.tbl_keys(SUBCOMMANDS))
  table.sort(names)
  return names
end

---@param text string
function M.run(text)
  local name, rest = vim.trim(text):match("^(%S*)%s*(.*)$")
  if not SUBCOMMANDS[name] then
    return server.complain(("`%s` is not one of %s"):format(name, table.concat(names_from(""), ", ")))
  end
  SUBCOMMANDS[name].run(rest)
end

---@param line string the command line, up to the cursor
---@return string[]
function M.complete(line)
  local words = vim.split(line:match("Au%a*%s+(.*)$") or "", "%s+")
  if #words == 1 then
    return names_from(words[1])
  end
  local complete = vim.tbl_get(SUBCOMMANDS, words[1], "complete")
  return complete and complete(words[#words], #words - 1) or {}
end

return M
