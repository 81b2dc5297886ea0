#!/usr/bin/env python3
"""Usage: openapi.py URL SOURCES <TOKENS
Checks a gateway against the OpenAPI file that it serves, and prints each difference. TOKENS is an object with a token
for each scope, for all but each scope under -SCOPE, and for all. There must be a job 1 with a result, a queued job 2, and
a subject and a template called `it`."""
import base64
import json
import re
import sys
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

GATEWAY = sys.argv[1].removeprefix("http://")
SOURCES = Path(sys.argv[2])
TOKENS = json.load(sys.stdin)
TYPES = {"object": [dict], "array": [list], "string": [str], "integer": [int], "number": [int, float],
         "boolean": [bool], "null": [type(None)]}
BODIES = {"setContext": {"context": {"place": "home"}}, "postOwnTracks": {"_type": "transition", "event": "enter", "desc": "home", "tst": 1}}
# Keys of the agent's methods that are no part of the HTTP interface. The gateway fills in some, and others are for nigh's
# own commands.
UNLISTED = {
    "*": {"uid", "token"},
    "List": {"mine", "states", "keys"},
    "GetContext": {"subject"},
    "ReadLog": {"reads_files", "skips_run"},
    "Pause": {"ids", "states"},
    "Resume": {"ids", "states"},
    "Cancel": {"ids", "states"},
    "StartTemplate": {"await"},
}


def send(verb, path, token=None, body=None, basic=False):
    credentials = f"Basic {base64.b64encode(f'it:{token}'.encode()).decode()}" if basic else f"Bearer {token}"
    connection = HTTPConnection(GATEWAY)
    connection.request(verb, path, body and json.dumps(body), {"Authorization": credentials} if token else {})
    answer = connection.getresponse()
    return answer.status, answer.headers.get_content_type(), answer.read()


API = json.loads(send("GET", "/openapi.json")[2])


def resolve(item):
    if "$ref" not in item:
        return item
    _, _, group, name = item["$ref"].split("/")
    return API["components"][group][name]


def misfits(value, schema, place):
    schema = resolve(schema)
    kinds = schema.get("type", list(TYPES))
    fitting = [fit for kind in ([kinds] if isinstance(kinds, str) else kinds) for fit in TYPES[kind]]
    if type(value) not in fitting or value not in schema.get("enum", [value]):
        yield f"{place} is {value!r}"
    elif isinstance(value, list):
        for item in value:
            yield from misfits(item, schema.get("items", {}), f"{place}[]")
    elif isinstance(value, dict):
        yield from (f"{place} lacks {key}" for key in schema.get("required", []) if key not in value)
        for key, item in value.items():
            inner = schema.get("properties", {}).get(key, schema.get("additionalProperties", {}))
            yield from misfits(item, inner, f"{place}.{key}")


def method_keys():
    """Of each row in the agent's tables of methods."""
    text = "".join(path.read_text() for path in [*SOURCES.glob("agent/**/*.[ch]"), *SOURCES.glob("format/*.h")])
    macros = dict(re.findall(r'#define (\w+_KEYS) +(".*)', re.sub(r"\\\n", "", text)))
    rows = re.findall(r'\{"(\w+)",\s+method_\w+,\s+STRINGS\(([^)]*)\)', text)
    return {name: set(re.findall(r'"(\w+)"', re.sub(r"\w+_KEYS", lambda macro: macros[macro[0]], keys))) for name, keys in rows}


class Route:
    def __init__(self, verb, pattern, operation):
        self.verb, self.pattern, self.operation = verb.upper(), pattern, operation
        self.path = re.sub(r"{\w+}", "it", pattern.replace("{id}", "1" if self.verb == "GET" else "2").replace("{file}", "main.js"))
        self.body = BODIES.get(operation["operationId"])
        self.security = operation["security"][0] if operation["security"] else None
        self.parameters = [resolve(parameter) for parameter in operation.get("parameters", [])]

    def names(self, place):
        return {parameter["name"] for parameter in self.parameters if parameter["in"] == place}

    def body_keys(self):
        content = self.operation.get("requestBody", {}).get("content")
        return set(content["application/json"]["schema"]["properties"]) if content else set()

    def send(self, token, query=None, body=None):
        query = ({"wait": "false"} if "wait" in self.names("query") else {}) | (query or {})
        body = (self.body or {}) | (body or {}) or None
        return send(self.verb, f"{self.path}?{urlencode(query)}", TOKENS.get(token), body, "basic" in (self.security or {}))

    def check_answer(self, token, status):
        got, kind, body = self.send(token)
        responses = self.operation["responses"]
        content = resolve(responses.get(str(got), responses["default"]))["content"]
        if got != status:
            yield f"the token {token} gets {got}, not {status}: {body[:200]}"
        elif kind not in content and "*/*" not in content:
            yield f"{kind} is not described"
        elif kind == "application/json":
            yield from misfits(json.loads(body), content[kind]["schema"], "the answer")

    def check_scopes(self):
        yield from self.check_answer(None, 401 if self.security else 200)
        if not self.security:
            return
        [scopes] = self.security.values()
        yield from self.check_answer("all", 200)
        for token in scopes or [token for token in TOKENS if token.isalpha()]:
            yield from self.check_answer(token, 200)
        for scope in scopes:
            yield from self.check_answer(f"-{scope}", 403)

    def check_keys(self, method, keys):
        if self.names("path") != set(re.findall(r"{(\w+)}", self.pattern)):
            yield "the path's parameters differ"
        if method not in keys:
            return
        if b"unknown key" not in self.send("all", {"nonsense": 1})[2]:
            yield "it takes a key that no method has"
        answers = {key: self.send("all", query={key: "null"}) for key in self.names("query")}
        answers |= {key: self.send("all", body={key: None}) for key in self.body_keys()}
        yield from (f"it does not know {key}" for key, answer in answers.items() if b"unknown key" in answer[2])
        unlisted = UNLISTED["*"] | UNLISTED.get(method, set())
        yield from (f"{key} is not described" for key in keys[method] - set(answers) - self.names("path") - unlisted)


def differences():
    table = re.findall(r'\{"([A-Z]+)", "(/[^"]*)"(?:, "(\w+)")?', (SOURCES / "gateway/routes.c").read_text())
    methods, keys = {(verb, path): method for verb, path, method in table}, method_keys()
    routes = [Route(verb, path, operation) for path, item in API["paths"].items() for verb, operation in item.items()]
    described = {(route.verb, route.pattern) for route in routes}
    yield from (f"{verb} {path}: only one of them has it" for verb, path in described ^ set(methods))
    yield from (f"{name}: its row was not found" for name in set(methods.values()) - set(keys) - {"", "Whoami"})
    for route in routes:
        for difference in [*route.check_scopes(), *route.check_keys(methods.get((route.verb, route.pattern)), keys)]:
            yield f"{route.verb} {route.pattern}: {difference}"


sys.exit("\n".join(differences()) or None)
