-- A script of its own, after page.lua. Reads the table KEYS[1] from after the id ARGV[1].
return page('[' .. ARGV[1] .. '\1', '+', 'BYLEX', function(member)
  return '(' .. member
end)
