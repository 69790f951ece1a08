-- Edits scripts in Neovim against "kstar lsp". Any error ends it with the status 1.
vim.cmd.edit("main.star")
local client
local function await(what, condition)
  assert(vim.wait(60000, condition, 10), "never saw " .. what .. ": " .. vim.inspect(vim.diagnostic.get(0)))
end
await("the server", function()
  client = vim.lsp.get_clients({ bufnr = 0 })[1]
  return client and client.initialized
end)

local function same(got, want)
  assert(vim.deep_equal(got, want), "got " .. vim.inspect(got) .. ", want " .. vim.inspect(want))
end

-- Sets the text, with the cursor where it has a |.
vim.o.virtualedit = "onemore"
local function type_in(text)
  local lines = vim.split(text, "\n")
  local cursor = { 1, 0 }
  for row, line in ipairs(lines) do
    if line:find("|", 1, true) then
      cursor, lines[row] = { row, line:find("|", 1, true) - 1 }, (line:gsub("|", ""))
    end
  end
  vim.api.nvim_buf_set_lines(0, 0, -1, false, lines)
  vim.api.nvim_win_set_cursor(0, cursor)
end

local function ask(method, text)
  type_in(text)
  local at = vim.lsp.util.make_position_params(0, client.offset_encoding)
  local answer = assert(client:request_sync("textDocument/" .. method, at, 60000, vim.api.nvim_get_current_buf()))
  assert(not answer.err, vim.inspect(answer.err))
  return answer.result
end

local function completions(text)
  return vim.tbl_map(function(item) return item.label end, ask("completion", text))
end

local function definition(text)
  local place = vim.lsp.util.locations_to_items(ask("definition", text), client.offset_encoding)[1]
  return { vim.fs.basename(place.filename), place.text:sub(place.col, place.end_col - 1) }
end

local function await_diagnostic(text, message)
  type_in(text)
  await(message, function()
    local found = vim.diagnostic.get(0)
    return #found == 1 and found[1].message:find(message, 1, true)
  end)
  local found = vim.diagnostic.get(0)[1]
  return { vim.fn.getline(found.lnum + 1):sub(found.col + 1, found.end_col), found.severity }
end

same(await_diagnostic('print("é😀", pod.exec("a", "b").returncode)', "returncode"),
  { "returncode", vim.diagnostic.severity.WARN })
same(await_diagnostic('print("😀", nothing)', "undefined"), { "nothing", vim.diagnostic.severity.ERROR })

same(completions('for p in pod.list():\n    print("😀😀", p.object.spec.nodeN|\nx = ('), { "nodeName" })
client:notify("$/cancelRequest", { id = 2 })
client:notify("unknown", {})
same(completions("\239\187\191pod.exe|"), { "exec" })
same(completions("pod.exe|"), { "exec" })
same(completions('pod.exec("a", "b", che|'), { "check=" })

local hover = ask("hover", 'x = ("😀😀😀😀😀😀", pod.e|xec)').contents.value
assert(hover:find("pod.exec(target", 1, true), hover)
same(ask("hover", "# a com|ment"), nil)

local help = ask("signatureHelp", 'k8s.scale("deploy/😀", 1, namespace = |')
local lines, range = vim.lsp.util.convert_signature_help_to_markdown_lines(help, "python")
same(lines[range[1] + 1]:sub(range[2] + 1, range[4]):match("^%w+"), "namespace")

same(definition('load("helpers.star", "greet")\ngre|et('), { "helpers.star", "greet" })
same(definition('load("@std/node.star", empty = "drain")\nemp|ty("a")'), { "node.star", "drain" })
same(definition('load("@team/page.star", "pa|ge")'), { "page.star", "page" })

-- A change to a loaded file counts before it is saved.
type_in('load("helpers.star", "greet")\ngreet()')
await("no diagnostics", function() return #vim.diagnostic.get(0) == 0 end)
vim.cmd.split("helpers.star")
await("the second buffer", function() return #vim.lsp.get_clients({ bufnr = 0 }) == 1 end)
type_in("def welcome():\n    pass")
vim.cmd.wincmd("p")
await("that greet has gone", function() return #vim.diagnostic.get(0) == 1 end)

client:stop()
await("the server end", function() return client.rpc.is_closing() end)
