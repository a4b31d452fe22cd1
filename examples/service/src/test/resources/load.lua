-- For one wrk thread. Arguments: the pause and the timeout in milliseconds, then the paths to request in turn.

local worker
local requests, sent, pause = {}, 0, 0
statuses = { [200] = 0, [503] = 0, [504] = 0 }

function setup(thread)
    worker = thread
end

function init(args)
    pause = tonumber(args[1])
    for at = 3, #args do
        requests[at - 2] = wrk.format("GET", args[at], { ["Timeout-Millis"] = args[2] })
    end
    -- Even a delay of nothing would cost a turn of wrk's timer.
    if pause == 0 then delay = nil end
end

-- Spread about the mean, so that the connections do not move in step.
function delay()
    return math.random(0, 2 * pause)
end

function request()
    sent = sent + 1
    return requests[sent % #requests + 1]
end

function response(status)
    statuses[status] = (statuses[status] or 0) + 1
end

function done(summary, latency)
    local counts, errors = worker:get("statuses"), summary.errors
    print(string.format("result %d %d %d %d %d %d %d %d",
        summary.requests, summary.duration, latency:percentile(50), latency:percentile(99),
        errors.connect + errors.read + errors.write + errors.timeout, counts[200], counts[503], counts[504]))
end
