local server = require("autolive.server")

local M = {}

local VERSION_MS = 5000

local function check_binary()
  local binary = server.binary()
  if not binary then
    return vim.health.info("the configuration's `cmd` is a function, and is not checked")
  elseif vim.fn.executable(binary) == 0 then
    return vim.health.error(("`%s` was not found"):format(binary), server.INSTALL)
  end
  local version = vim.system({ binary, "--version" }, { text = true }):wait(VERSION_MS)
  if version.code == 0 then
    vim.health.ok(("%s, at %s"):format(vim.trim(version.stdout), vim.fn.exepath(binary)))
  else
    vim.health.error(("`%s --version` failed"):format(binary), server.INSTALL)
  end
end

function M.check()
  vim.health.start("autolive")
  if vim.fn.has("nvim-0.11") == 0 then
    return vim.health.error("Neovim 0.11 or later is needed")
  end
  check_binary()
  for extension, wanted in pairs({ at = "auto", zio = "zio" }) do
    local filetype = vim.filetype.match({ filename = "main." .. extension })
    if filetype ~= wanted then
      vim.health.warn(("a .%s file has the file type `%s`, and not `%s`"):format(extension, filetype, wanted))
    end
  end
  if server.client() then
    vim.health.ok("the server is running")
  else
    vim.health.info("the server is not running; it starts when you open a .at or .zio file")
  end
  if vim.fn.executable("qemu-system-arm") == 0 then
    vim.health.info("`qemu-system-arm` was not found; only the `qemu:` boards need it")
  end
end

return M
