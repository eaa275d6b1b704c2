-- Runs the tests: `AUTOLIVE=path/to/autolive nvim --clean -l test/run.lua [part of a name]`.

local plugin = vim.fs.dirname(vim.fs.dirname(vim.fs.abspath(arg[0])))
package.path = plugin .. "/test/?.lua;" .. package.path
vim.fn.chdir(plugin)

local Editor = require("editor")

local ran, failed = 0, 0
for _, suite in ipairs({ "syntax", "editing", "live", "zio" }) do
  for name, test in vim.spairs(require(suite)) do
    if name:find(arg[1] or "", 1, true) then
      local passed, problem = xpcall(test, debug.traceback)
      Editor.close_all()
      ran, failed = ran + 1, failed + (passed and 0 or 1)
      io.write(passed and ("ok      %s\n"):format(name) or ("FAILED  %s\n%s\n"):format(name, problem))
    end
  end
end
vim.cmd.cquit({ count = (failed > 0 or ran == 0) and 1 or 0, bang = true })
