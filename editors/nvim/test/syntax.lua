-- Highlighting and indenting, which need no server and so run in this Neovim.

local T = {}

local CLASSES = {
  name = { "autoName", "autoHoleName" },
  keyword = { "autoKeyword", "autoConditional" },
  number = { "autoNumber" },
  type = { "autoType" },
  ["function"] = { "autoFunction" },
  constant = { "autoConstant" },
  directive = { "autoDirective" },
  attribute = { "autoAttribute" },
  documentation = { "autoDocComment" },
  comment = { "autoComment", "autoBlockComment" },
  string = { "autoString" },
}

vim.opt.runtimepath:prepend(vim.fn.getcwd())

---@param lines string[]
local function edit(lines)
  vim.api.nvim_set_current_buf(vim.api.nvim_create_buf(false, true))
  vim.api.nvim_buf_set_lines(0, 0, -1, false, lines)
  vim.bo.filetype = "auto"
end

--- The group at the start of the last `part` of the last line.
---@param source string
---@param part string
---@return string
local function group_of(source, part)
  local lines = vim.split(source, "\\n", { plain = true })
  edit(lines)
  return vim.fn.synIDattr(vim.fn.synID(#lines, vim.fn.strridx(lines[#lines], part) + 1, 0), "name")
end

function T.tokens_have_their_classes()
  for _, case in ipairs(vim.list_slice(vim.fn.readfile("../fixture/tokens.txt"), 3)) do
    local source, part, class = unpack(vim.split(case, " ¦ "))
    local group = group_of(source, part)
    assert(vim.list_contains(CLASSES[class], group), ("%s, but it is %s"):format(case, group))
  end
end

function T.every_reserved_word_of_the_lexer_is_known()
  local kinds = table.concat(vim.fn.readfile("../../syntax/src/auto/kind.rs"), "\n")
  for word in assert(kinds:match("reserved {\n(.-)}")):gmatch('"(%a+)"') do
    assert(group_of(word, word) ~= "autoName", word)
  end
end

function T.indenting_follows_brackets_outside_text()
  local lines = {
    "fn main() {",
    '    print("{", [ // (',
    "        '(',",
    "    ])",
    "    if a {",
    '        print(f"${b}")',
    "    } else {",
    '        let text = """',
    'kept as it is"""',
    "    }",
    "}",
    'let after = "one"',
    "if b {",
    '    let c = "two"',
    "    /* three */",
    "    c",
    "}",
  }
  edit(vim.tbl_map(vim.trim, lines))
  vim.cmd("silent normal! gg=G")
  local indented = vim.api.nvim_buf_get_lines(0, 0, -1, false)
  assert(vim.deep_equal(indented, lines), table.concat(indented, "\n"))
end

return T
