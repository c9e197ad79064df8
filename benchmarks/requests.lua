-- wrk script. Arguments: users, items, the share of writes, and a path with {user} and {item}.
local headers = { Authorization = "Bearer key", ["Content-Type"] = "application/json" }
local users, items, writes, path

function init(arguments)
  users, items, writes = tonumber(arguments[1]), tonumber(arguments[2]), tonumber(arguments[3])
  path = arguments[4]
end

function request()
  local ids = { user = math.random(users) - 1, item = math.random(items) - 1 }
  if math.random() < writes then
    local body = string.format('{"user":%d,"item":%d,"type":"view"}', ids.user, ids.item)
    return wrk.format("POST", "/events", headers, body)
  end
  return wrk.format("GET", (path:gsub("{(%a+)}", ids)), headers)
end

function done(summary)
  local errors = summary.errors
  local failed = errors.status + errors.read + errors.write + errors.connect
  print(summary.requests / summary.duration * 1e6, failed)
end
