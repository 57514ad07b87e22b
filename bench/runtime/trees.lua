-- Binary trees: many short-lived ones of growing depth, beside one of depth n that lives on.
local function build(depth)
  if depth == 0 then return {} end
  return { build(depth - 1), build(depth - 1) }
end
local function count(node)
  if not node[1] then return 1 end
  return count(node[1]) + count(node[2]) + 1
end
local function churn(trees, depth)
  local sum = 0
  for _ = 1, trees do sum = sum + count(build(depth)) end
  return sum
end
local deepest = tonumber(arg[1])
local sum = churn(1, deepest + 1)
local lasting = build(deepest)
for depth = 4, deepest, 4 do sum = sum + churn(16 * 2 ^ (deepest - depth), depth) end
io.write(string.format("%d", sum + count(lasting)))
