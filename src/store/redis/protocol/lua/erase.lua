-- Deletes a counter or a block.
local function erase(slot)
  if slot < 0 then
    call('UNLINK', keys[strings - slot])
  elseif values[slot] then
    values[slot], expiries[slot] = false, 0
  end
end
