"""Usage: calendar_rules.py PROGRAM SEED COUNT

Compares what nigh-calendar makes of random recurrence rules with what dateutil does."""
import datetime
import itertools
import json
import random
import subprocess
import sys

from dateutil import rrule

WEEKDAYS = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"]
# How many days each frequency is followed for.
SPANS = {"SECONDLY": 0.03, "MINUTELY": 2, "HOURLY": 40, "DAILY": 400, "WEEKLY": 800, "MONTHLY": 1500, "YEARLY": 4000}
STAMP = "%Y%m%dT%H%M%S"


class Enough(Exception):
    pass


def some(values, most=4):
    values = list(values)
    return ",".join(map(str, random.sample(values, random.randint(1, min(most, len(values))))))


def signed(most):
    return [n for n in range(-most, most + 1) if n]


def make_rule(frequency, start, end):
    parts = {"FREQ": frequency}
    rare = 0.1 if SPANS[frequency] < 100 else 0.25
    numbered = frequency in ("MONTHLY", "YEARLY") and random.random() < 0.5
    for name, chance, value in [
        ("INTERVAL", 0.5, random.choice([1, 2, 3, 5, 7, 13, 90])),
        ("WKST", 0.4, random.choice(WEEKDAYS)),
        ("BYMONTH", rare, some(range(1, 13), 8)),
        ("BYWEEKNO", rare / 2, some([*signed(51), 1, 1, -1, -1], 30)),
        ("BYYEARDAY", rare / 2, some(signed(366), 150)),
        ("BYMONTHDAY", rare, some(signed(31), 20)),
        # dateutil wants both of MO and 1TU to hold, so a list has only one of those kinds.
        ("BYDAY", 0.45, some([f"{n}{day}" for n in signed(4) for day in WEEKDAYS] if numbered else WEEKDAYS, 5)),
        ("BYHOUR", 0.3, some(range(24), 6)),
        ("BYMINUTE", 0.3, some(range(60))),
        ("BYSECOND", 0.2, some(range(60))),
        ("BYSETPOS", 0.3, some(signed(random.choice([1, 3, 9])))),
    ]:
        if random.random() < chance:
            parts[name] = value
    if "BYWEEKNO" in parts:
        parts.setdefault("BYDAY", some(WEEKDAYS))
    ending = random.random()
    if ending < 0.3:
        parts["COUNT"] = random.choice([1, 2, 10, 50, 500])
    elif ending < 0.6:
        parts["UNTIL"] = (start + (end - start) * random.random()).strftime(STAMP)
    return parts


def text_of(parts):
    return ";".join(f"{name}={value}" for name, value in random.sample(list(parts.items()), len(parts)))


def expected(parts, start, end):
    parts = dict(parts)
    count, origin = parts.pop("COUNT", None), start
    if parts["FREQ"] == "WEEKLY" and "BYSETPOS" in parts:
        # dateutil counts the first week's positions from the start, and the standard from the week's beginning.
        origin -= datetime.timedelta((start.weekday() - WEEKDAYS.index(parts.get("WKST", "MO"))) % 7)
        if not {"BYDAY", "BYMONTHDAY", "BYYEARDAY"} & parts.keys():
            parts["BYDAY"] = WEEKDAYS[start.weekday()]
    found = []

    # Nothing else ends its search for an instance that never comes. It calls this once for each period.
    def bounded(days):
        def days_of(self, year, month, day):
            if datetime.date(year, month, min(day, 28)) > end.date() + datetime.timedelta(366 if SPANS[parts["FREQ"]] > 100 else 0):
                raise Enough
            return days(self, year, month, day)

        return days_of

    originals = {name: getattr(rrule._iterinfo, name) for name in ("ydayset", "mdayset", "wdayset", "ddayset")}
    for name, days in originals.items():
        setattr(rrule._iterinfo, name, bounded(days))
    try:
        instances = (time for time in rrule.rrulestr(text_of(parts), dtstart=origin) if time >= start)
        for time in itertools.takewhile(lambda time: time < end, itertools.islice(instances, count)):
            found.append(time)
    except Enough:
        pass
    except ValueError as error:
        if "empty" not in str(error):
            raise
    for name, days in originals.items():
        setattr(rrule._iterinfo, name, days)
    return sorted({start, *found})


def compare(program, frequency, count):
    """All rules of one frequency go in one file. Returns how many differ, and how many instances there were."""
    span = datetime.timedelta(SPANS[frequency])
    first = datetime.datetime(random.randint(2020, 2035), 1, 1) + datetime.timedelta(random.randrange(365))
    end = (first + span).replace(microsecond=0)
    lines, wanted = ["BEGIN:VCALENDAR"], {}
    for number in range(count):
        start = (first + span * random.uniform(-0.5, 0.5)).replace(microsecond=0)
        parts = make_rule(frequency, start, end)
        rule = text_of(parts)
        summary = f"{number} {start} {rule}"[:1000]
        times = [f"{time.isoformat()}Z" for time in expected(parts, start, end) if time >= first]
        if sum(map(len, wanted.values())) + len(times) > 90000:
            continue
        wanted[summary] = times
        lines += ["BEGIN:VEVENT", f"UID:{number}", f"SUMMARY:{summary}", f"DTSTART:{start.strftime(STAMP)}Z"]
        lines += [f"RRULE:{rule}", "END:VEVENT"]
    with open("rules.ics", "w") as file:
        print(*lines, "END:VCALENDAR", sep="\r\n", file=file)
    command = [program, "rules.ics", "--from", f"{first.isoformat()}Z", "--to", f"{end.isoformat()}Z", "--json"]
    got = {summary: [] for summary in wanted}
    for occurrence in json.loads(subprocess.check_output(command)):
        got[occurrence["summary"]].append(occurrence["start"])
    wrong = [summary for summary in wanted if got[summary] != wanted[summary]]
    for summary in wrong:
        ours, theirs = set(got[summary]), set(wanted[summary])
        print(summary, "has", sorted(ours - theirs)[:3], "and lacks", sorted(theirs - ours)[:3], file=sys.stderr)
    return len(wrong), sum(map(len, wanted.values()))


def main():
    program, seed, count = sys.argv[1:]
    random.seed(int(seed))
    results = [compare(program, frequency, int(count)) for frequency in SPANS]
    wrong, instances = map(sum, zip(*results))
    print(instances)
    return wrong > 0


sys.exit(main())
