-- Twin of src/algorithms/leaky_bucket.h.
algorithms[6] = function(limit, window, queue, queue_fraction)
  local open, charge, empty_at = bucket(0x16, limit, window, queue + 1, queue_fraction, false)

  local function correct(slot, delta, mark_at, _, used, credit, time, since)
    if delta > 0 or (used > 0 and (mark_at == LATEST or empty_at(used, credit, time) == mark_at)) then
      charge(slot, max(delta, -used), 1, used, credit, time, since)
    end
  end

  return open, charge, correct
end
