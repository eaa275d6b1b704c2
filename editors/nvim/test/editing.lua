local Editor = require("editor")

local T = {}

function T.a_type_error_is_shown_until_it_is_undone()
  local editor = Editor.start()
  editor:run([[%s/limit = 7/limit int = "seven"/]])
  editor:sees('"seven"[^\n]*■[^\n]*str')
  editor:run("undo")
  editor:sees_no("■")
end

function T.a_field_is_completed()
  local editor = Editor.start()
  editor:type("/motor.speed\roprint(motor.lo\24\15")
  editor:sees("\n%s+print%(motor%.load")
end

function T.a_rename_reaches_the_other_file()
  local editor = Editor.start()
  editor:type("/boost(\rgrn")
  editor:sees("New Name: boost")
  editor:type("\21amplify\r")
  editor:sees("use drive: Motor, amplify")
  editor:run("wall")
  editor:waits_for("the new name in drive.at", function()
    return editor:read("src/drive.at"):find("pub fn amplify(", 1, true)
  end)
end

function T.a_change_of_settings_reaches_the_server()
  local editor = Editor.start()
  editor:run("Autolive board no-such-board")
  editor:sees("the board is now no%-such%-board")
  editor:run("Autolive start")
  editor:sees("`no%-such%-board`")
  editor:run("Autolive board default")
  editor:go_live()
end

function T.subcommands_and_boards_are_completed()
  local editor = Editor.start()
  editor:type(":Autolive bo\t f401ret\t")
  editor:sees(":Autolive board STM32F401RET")
  editor:type("\21Autolive st\t bo\tmicrob\t")
  editor:sees(":Autolive start board=qemu:microbit")
end

function T.bad_commands_are_explained()
  local editor = Editor.start()
  for command, answer in pairs({
    ["jump"] = "`jump` is not one of board, evaluate",
    ["start fast"] = "`fast` is not one of board=",
    ["start speed=high"] = "speed is a whole number",
    ["set limit"] = "set takes a name and a value",
  }) do
    editor:run("Autolive " .. command)
    editor:sees(answer)
  end
end

function T.the_health_check_finds_the_server()
  local editor = Editor.start()
  editor:run("checkhealth autolive")
  editor:sees("OK autolive %d")
  editor:sees("OK the server is running")
end

function T.a_missing_binary_is_explained()
  local editor = Editor.start({ has_binary = false })
  editor:run("Autolive start")
  editor:sees("`autolive` was not found. To install it, run `cargo install")
  editor:run("checkhealth autolive")
  editor:sees("ERROR `autolive` was not found")
end

return T
