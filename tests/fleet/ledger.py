"""Usage: ledger.py LEDGER RECORDS COUNT

Checks the fleet's promises against what the jobs themselves wrote. Each line of the ledger is appended by a job's
process, so the file has them in the order in which they happened: WORD INDEX ID ATTEMPT PID.
"""

import collections
import json
import sys


def read_ledger(path):
    """Returns each index's lines, in order."""
    lines = collections.defaultdict(list)
    with open(path, encoding="ascii") as ledger:
        for line in ledger:
            word, *numbers = line.split()
            index, job, attempt, pid = map(int, numbers)
            lines[index].append((word, job, attempt, pid))
    return lines


def faults_of(lines, record):
    starts = [(attempt, pid) for word, _, attempt, pid in lines if word == "start"]
    if record["state"] != "done":
        yield f"is {record['state']}: {record['reason']}"
    if not starts:
        yield "never started"
        return
    if {job for _, job, _, _ in lines} != {record["id"]}:
        yield "ran under another id"
    if len({attempt for attempt, _ in starts}) != len(starts):
        yield f"started an attempt twice: {starts}"
    if not record["retries"] and len(starts) > 1:
        yield "was run again, though it has no retries"
    latest = None
    for word, _, attempt, pid in lines:
        if word == "start" and (latest is None or attempt >= latest[0]):
            latest = (attempt, pid)
        if (attempt, pid) != latest:
            yield f"ran attempt {attempt} after attempt {latest[0]} had started"
            break
    if lines[-1][0] != "end" or lines[-1][2] != record["attempt"]:
        yield f"has the result of attempt {record['attempt']}, but its last line is {lines[-1]}"


def main(ledger_path, records_path, count):
    ledger = read_ledger(ledger_path)
    with open(records_path, encoding="utf-8") as file:
        records = json.load(file)
    by_index = collections.defaultdict(list)
    for record in records:
        by_index[int(record["name"])].append(record)
    faults = []
    for index in range(1, int(count) + 1):
        if len(by_index[index]) != 1:
            faults.append(f"job {index} has {len(by_index[index])} records")
        else:
            record = by_index[index][0]
            faults += [f"job {index} ({record['id']}) {fault}" for fault in faults_of(ledger[index], record)]
    words = collections.Counter(line[0] for lines in ledger.values() for line in lines)
    hosts = collections.Counter(record["host"] for record in records)
    print(f"{len(records)} jobs, {words['start']} attempts, {words['fail']} failed on purpose; by host {dict(hosts)}")
    print(*faults[:30], f"{len(faults)} faults", sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
