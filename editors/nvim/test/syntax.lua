-- Highlighting and indenting, which need no server and so run in this Neovim.

local T = {}

local CLASSES = {
  name = { "autoName", "autoHoleName", "zioName" },
  keyword = { "autoKeyword", "autoConditional", "zioSpecial", "zioDefine" },
  number = { "autoNumber", "zioNumber" },
  type = { "autoType", "zioHint", "zioResultHint", "zioClass" },
  ["function"] = { "autoFunction", "zioFunction" },
  constant = { "autoConstant", "zioConstant", "zioKeyword" },
  directive = { "autoDirective" },
  attribute = { "autoAttribute" },
  documentation = { "autoDocComment", "zioDocComment" },
  comment = { "autoComment", "autoBlockComment", "zioComment" },
  string = { "autoString", "zioString" },
  character = { "zioCharacter" },
}

vim.opt.runtimepath:prepend(vim.fn.getcwd())

---@param filetype string
---@param lines string[]
local function edit(filetype, lines)
  vim.api.nvim_set_current_buf(vim.api.nvim_create_buf(false, true))
  vim.api.nvim_buf_set_lines(0, 0, -1, false, lines)
  vim.bo.filetype = filetype
end

--- The group at the start of the last `part` of the last line.
---@param filetype string
---@param source string
---@param part string
---@return string
local function group_of(filetype, source, part)
  local lines = vim.split(source, "\\n", { plain = true })
  edit(filetype, lines)
  return vim.fn.synIDattr(vim.fn.synID(#lines, vim.fn.strridx(lines[#lines], part) + 1, 0), "name")
end

---@param filetype string
---@param lines string[]
local function check_indenting(filetype, lines)
  edit(filetype, vim.tbl_map(vim.trim, lines))
  vim.cmd("silent normal! gg=G")
  local indented = vim.api.nvim_buf_get_lines(0, 0, -1, false)
  assert(vim.deep_equal(indented, lines), table.concat(indented, "\n"))
end

function T.tokens_have_their_classes()
  for filetype, cases in pairs({ auto = "tokens.txt", zio = "zio-tokens.txt" }) do
    for _, case in ipairs(vim.list_slice(vim.fn.readfile("../fixture/" .. cases), 3)) do
      local source, part, class = unpack(vim.split(case, " ¦ "))
      local group = group_of(filetype, source, part)
      assert(vim.list_contains(CLASSES[class], group), ("%s, but it is %s"):format(case, group))
    end
  end
end

function T.every_reserved_word_of_the_lexer_is_known()
  local kinds = table.concat(vim.fn.readfile("../../syntax/src/auto/kind.rs"), "\n")
  for word in assert(kinds:match("reserved {\n(.-)}")):gmatch('"(%a+)"') do
    assert(group_of("auto", word, word) ~= "autoName", word)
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
  check_indenting("auto", lines)
end

function T.zio_is_indented_as_the_formatter_does_it()
  local file = "../fixture/indented.zio"
  assert(vim.system({ vim.env.AUTOLIVE, "fmt", "--check", file }):wait().code == 0, "the sample is formatted")
  check_indenting("zio", vim.fn.readfile(file))
end

return T
