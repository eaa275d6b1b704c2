local Editor = require("editor")

local T = {}

local function start()
  return Editor.start({ file = "scripts/report.zio" })
end

function T.zio_an_unbound_name_is_shown_until_it_is_undone()
  local editor = start()
  editor:run("%s/reading 6/raeding 6/")
  editor:sees("raeding 6[^\n]*■[^\n]*raeding")
  editor:run("undo")
  editor:sees_no("■")
end

function T.zio_a_name_with_a_hyphen_is_completed()
  local editor = start()
  editor:type("Go(str-tri\24\15")
  editor:sees("\n%(str%-trim")
end

function T.zio_a_macro_is_expanded_in_a_window_of_its_own()
  local editor = start()
  editor:run("call search('^(def rounds') | Autolive expand")
  editor:sees("there is no macro call at the cursor")
  editor:run("call search('(twice', 'e') | Autolive expand")
  editor:sees("%(do%s+%(println %(describe 7%)%)%s+%(println %(describe 7%)%)%)")
  editor:run("wincmd j | echo &filetype &modifiable len(luaeval('vim.lsp.get_clients({ bufnr = 0 })'))")
  editor:sees("zio 0 0")
end

function T.zio_a_form_is_evaluated()
  local editor = start()
  editor:run("$ | Autolive evaluate")
  editor:sees("level 42%s+level 42%s+=> nil")
  editor:run("$put ='(/ rounds rounds)'")
  editor:run("Autolive evaluate")
  editor:sees("division by zero")
end

function T.zio_a_save_changes_the_running_program()
  local editor = Editor.start({ file = "scripts/ticker.zio" })
  editor:run("Autolive start")
  editor:sees("<live on host>")
  editor:sees("tick %d%d")
  editor:run([[%s/"tick"/"tock"/ | write]])
  assert(tonumber(editor:sees("tock (%d+)")) > 10, "the state is kept")
  editor:sees("<live on host · patched")
  editor:run("Autolive stop")
  editor:sees("<>")
end

return T
