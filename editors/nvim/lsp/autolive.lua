local decorations = require("autolive.decorations")
local reports = require("autolive.reports")

---@type vim.lsp.Config
return {
  cmd = { require("autolive.server").find_binary(), "lsp" },
  filetypes = { "auto", "zio" },
  root_markers = { "pac.at" },
  settings = { autolive = { lenses = true, hints = { types = true, parameters = true, values = true } } },
  capabilities = { workspace = { codeLens = { refreshSupport = true } } },
  -- One server has every folder, so there is one live session, and one owner of the probe.
  reuse_client = function(client, config)
    return client.name == config.name and not client:is_stopped()
  end,
  before_init = function(params, config)
    params.initializationOptions = vim.tbl_get(config, "settings", "autolive")
  end,
  on_exit = vim.schedule_wrap(reports.on_exit),
  -- A lens that only informs has this command.
  commands = { [""] = function() end },
  handlers = {
    ["autolive/event"] = reports.on_event,
    ["autolive/session"] = reports.on_session,
    ["autolive/job"] = reports.on_job,
    ["workspace/inlayHint/refresh"] = decorations.on_hints_changed,
    ["workspace/codeLens/refresh"] = decorations.on_lenses_changed,
  },
}
