local Editor = require("editor")

local T = {}

function T.a_save_patches_the_running_program()
  local editor = Editor.start()
  editor:go_live()
  editor:sees("tick %d%d+, limit 7")
  editor:run("%s/tick \\$/tock $/")
  editor:sees("[Ss]av[^\n]*report")
  editor:run("write")
  assert(tonumber(editor:sees("tock (%d+), limit 7")) > 10, "the state is kept")
  editor:sees("<live on sim · patched in %d+%.%d ms>")
  editor:sees_no("[Ss]av[^\n]*report")

  editor:run("%s/ticks += 1/ticks += nothing/ | write")
  editor:sees("<live on sim · not applied>")
  editor:run("undo | write")
  editor:sees("<live on sim · patched")
  editor:run("Autolive stop")
  editor:sees("» stopped")
  editor:sees("<>")
end

function T.values_are_shown_in_the_text_while_it_runs()
  local editor = Editor.start()
  editor:go_live()
  local hint = "var ticks[^\n]-([1-9]%d*)"
  local first = tonumber(editor:sees(hint))
  editor:waits_for("a later value", function()
    return (tonumber(editor:text():match(hint)) or 0) > first
  end)
  editor:run("Autolive stop")
  editor:sees_no(hint)
end

function T.a_variable_is_watched_and_set()
  local editor = Editor.start()
  editor:go_live()
  editor:type(":Autolive watch lim\t\r")
  editor:sees("◆ main.limit = 7")
  editor:run("Autolive set limit 42")
  editor:sees("tick %d+, limit 42%s+◆ main.limit = 42")
  editor:run("Autolive unwatch")
  editor:sees_no("◆")
end

function T.a_patch_that_traps_is_rolled_back()
  local editor = Editor.start()
  editor:go_live()
  editor:run("%s/ticks % 10/ticks % (limit - 7)/ | write")
  editor:sees("<live on sim · rolled back>")
  editor:sees("limit %- 7[^\n]*■")
end

function T.a_lens_runs_its_test()
  local editor = Editor.start()
  editor:run("edit src/drive.at")
  editor:sees("[Rr]un test")
  editor:run("call search('#.test') | lua vim.lsp.codelens.run()")
  editor:sees("<[^\n]*: passed>")
  editor:sees("\n[^\n(]*doubles[^(]")
end

function T.a_server_that_dies_takes_its_session_with_it()
  local editor = Editor.start()
  editor:go_live()
  editor:run("lua vim.lsp.get_clients()[1]:stop(true)")
  editor:sees("<>")
end

function T.one_server_has_every_project()
  local editor = Editor.start()
  editor:write("../other/pac.at", 'name: "other"')
  editor:write("../other/main.at", 'fn main() { print("from the " + "other") }')
  editor:run("edit ../other/main.at")
  editor:sees_no("use drive")
  editor:sees("[Ll]ive")
  editor:run("Autolive run")
  editor:sees("from the other")
  editor:run(
    "lua local all = vim.lsp.get_clients() print(#all .. ' server, ' .. #all[1].workspace_folders .. ' folders')"
  )
  editor:sees("1 server, 2 folders")
end

function T.a_flood_of_output_is_bounded()
  local editor = Editor.start()
  editor:write("src/flood.at", "for line in 0..8000 { print(line) }")
  editor:run("Autolive run path=src/flood.at")
  editor:sees("7999.*: passed>")
  editor:sees("» [^\n]*: passed")
  editor:run("wincmd b | echo line('$') 'lines'")
  editor:sees("5000 lines")
end

function T.a_name_in_the_status_line_stays_text()
  local editor = Editor.start()
  editor:write("../%{6*7}/%{6*7}.at", "print(1)")
  editor:run("Autolive run path=../%{6*7}/%{6*7}.at")
  editor:sees("<[^\n]*%%{6%*7}[^\n]*: passed>")
end

return T
