-- Resumes a generator n times, and prints the sum of what it gives.
local yield = coroutine.yield
local counter = coroutine.wrap(function()
  local next = 0
  while true do
    yield(next)
    next = next + 1
  end
end)
local sum = 0
for _ = 1, tonumber(arg[1]) do sum = sum + counter() end
io.write(string.format("%d", sum))
