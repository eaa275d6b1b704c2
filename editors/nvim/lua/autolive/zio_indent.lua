-- Indents Zio by the formatter's rules. `=` cannot ask the server, which hears of its changes only when all are made.

local M = {}

--- Besides those whose names start with `def` or `with-`, and the file's own macros.
local BODY_FORMS = vim.split(
  "case catch doseq dotimes er-macro-transformer call-with-implicit-renaming extend-type fn handler-bind if if-let "
    .. "let let* loop module restart-case syntax-rules try unwind-protect when when-let when-not",
  " "
)
--- Where a list of parameters or bindings stands, counting from the head.
local BINDINGS = { let = 1, ["let*"] = 1, loop = 1, fn = 1, defn = 2, defmethod = 2 }
local ATOM = "^[^%s,()[%]{}'\";#]+"

---@alias autolive.Style "data"|"call"|"clause"|"body"

---@class autolive.OpenForm
---@field start integer the offset of its opener's last byte
---@field place autolive.Style what its place in its parent says
---@field count integer how many forms it has so far
---@field head? string
---@field argument? integer the offset of its second form

---@param parent autolive.OpenForm
---@param mark string? the quote mark before the form
---@return autolive.Style
local function place_in(parent, mark)
  local head, index = parent.head, parent.count - 1
  if mark then
    return mark == "'" and "data" or "call"
  elseif BINDINGS[head] == index or head == "cond" or head == "case" and index > 1 then
    return "clause"
  elseif (head == "restart-case" or head == "extend-type") and index > 1 then
    return "body"
  end
  return parent.place == "data" and "data" or "call"
end

--- The offset of the last byte of the token that starts here, or nil for a string with no end.
---@param text string
---@param at integer
---@return integer?
local function token_end(text, at)
  if text:sub(at, at) == '"' then
    local stop = text:find('["\\]', at + 1)
    while stop and text:sub(stop, stop) == "\\" do
      stop = text:find('["\\]', stop + 2)
    end
    return stop
  end
  for _, pattern in ipairs({ "^;[^\n]*", "^~@?", "^`", "^#[({]", "^#\\.[%w\128-\191]*", ATOM, "^." }) do
    local _, stop = text:find(pattern, at)
    if stop then
      return stop
    end
  end
end

--- The innermost form that is open at the end of the text, or nil in a string.
---@param text string
---@return autolive.OpenForm?
local function open_form(text)
  local open, mark, at = { { start = 0, place = "call", count = 0 } }, nil, text:find("[^%s,]")
  while at do
    local stop, form = token_end(text, at), open[#open]
    if not stop then
      return nil
    end
    local token = text:sub(at, stop)
    if token:find("^[%])}]") then
      open[math.max(#open, 2)], mark = nil, nil
    elseif not token:find("^;") then
      if not mark then
        form.count = form.count + 1
        form.argument = form.count == 2 and at or form.argument
        local is_head = form.count == 1 and text:sub(form.start - 1, form.start):find("^[^#]?%($")
        form.head = is_head and not tonumber(token) and token:find("^[^`~]") and token:match(ATOM) or form.head
      end
      if token:find("^#?[([{]") then
        table.insert(open, { start = stop, place = place_in(form, mark), count = 0 })
      end
      mark = token:match("^['`~]") or token:match("^%^%u")
    end
    at = text:find("[^%s,]", stop + 1)
  end
  return open[#open]
end

---@param text string
---@param name string
---@return boolean
local function has_body(text, name)
  return name:find("^def") and not name:find("^default")
    or vim.startswith(name, "with-")
    or vim.list_contains(BODY_FORMS, name)
    or text:find("%(defmacro%s+" .. vim.pesc(name) .. "%s") ~= nil
end

---@param line integer
---@return integer columns -1 keeps the line as it is
function M.of_line(line)
  local text = table.concat(vim.api.nvim_buf_get_lines(0, 0, line - 1, false), "\n")
  local form = open_form(text)
  if not form or form.start == 0 then
    return form and 0 or -1
  end
  local function column_after(offset)
    return vim.fn.strdisplaywidth(text:sub(1, offset):reverse():match("^[^\n]*"):reverse())
  end
  local inside = column_after(form.start)
  local style = not form.head and "data" or has_body(text, form.head) and "body" or form.place
  if vim.fn.getline(line):find("^%s*[%])}]") and vim.fn.mode() ~= "i" then
    return inside - 1
  elseif style == "data" or style == "body" then
    return inside + (style == "body" and 1 or 0)
  elseif form.argument and not text:sub(form.start, form.argument):find("\n") then
    return column_after(form.argument - 1)
  end
  return inside + (style == "call" and 1 or 0)
end

return M
