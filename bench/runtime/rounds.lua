-- Resumes a hundred generators in turn, n times over, and prints the sum of what they give.
local yield = coroutine.yield
local all = {}
for at = 1, 100 do
  all[at] = coroutine.wrap(function()
    local next = 0
    while true do
      yield(next)
      next = next + 1
    end
  end)
end
local sum = 0
for _ = 1, tonumber(arg[1]) do
  for at = 1, 100 do sum = sum + all[at]() end
end
io.write(string.format("%d", sum))
