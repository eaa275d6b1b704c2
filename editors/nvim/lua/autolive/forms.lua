-- The subcommands on the Zio form at the cursor.

local output = require("autolive.output")
local server = require("autolive.server")

local M = {}

local EXPANSION = "autolive://expansion"
local LONGEST_MESSAGE = 200

---@param command string
---@param absence string what to say when the server finds nothing there
---@param on_answer fun(answer: any)
local function at_cursor(command, absence, on_answer)
  if vim.bo.filetype ~= "zio" or vim.bo.buftype ~= "" then
    return server.complain("put the cursor in a .zio file first")
  end
  local client = server.needed_client()
  if client then
    server.execute(command, { vim.lsp.util.make_position_params(0, client.offset_encoding) }, function(answer)
      if answer then
        on_answer(answer)
      else
        vim.notify("autolive: " .. absence)
      end
    end)
  end
end

--- Each expansion takes the place of the one before.
---@param text string
local function show_expansion(text)
  local buffer = vim.fn.bufnr("^" .. EXPANSION .. "$")
  if buffer == -1 then
    buffer = vim.api.nvim_create_buf(false, true)
    vim.api.nvim_buf_set_name(buffer, EXPANSION)
    vim.bo[buffer].modeline, vim.bo[buffer].bufhidden = false, "wipe"
    vim.bo[buffer].filetype = "zio"
  end
  vim.bo[buffer].modifiable = true
  vim.api.nvim_buf_set_lines(buffer, 0, -1, false, vim.split(text, "\n", { trimempty = true }))
  vim.bo[buffer].modifiable = false
  if vim.fn.bufwinid(buffer) == -1 then
    vim.api.nvim_open_win(buffer, false, { split = "below" })
  end
end

---@param answer { output: string, value?: string, error?: string }
local function show_evaluation(answer)
  local outcome = answer.error or ("=> " .. answer.value)
  if answer.output ~= "" then
    output.append((answer.output:gsub("\n$", "")))
    output.reveal()
  end
  output.append(outcome)
  local message = vim.fn.strcharpart(outcome:match("[^\n]*"), 0, LONGEST_MESSAGE)
  vim.notify(message, answer.error and vim.log.levels.ERROR or vim.log.levels.INFO)
end

function M.expand()
  at_cursor("expandMacro", "there is no macro call at the cursor", show_expansion)
end

function M.evaluate()
  at_cursor("evaluate", "there is no form at the cursor", show_evaluation)
end

return M
