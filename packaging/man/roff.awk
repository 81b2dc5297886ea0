# Turns the Markdown that docs/ uses into a man page. A table becomes a list, which fits any width.
# ": TERM<tab>TEXT" is an entry of a list. Variables: page, section, version, date, summary, see_also.

function escape(text) {
    gsub(/\\/, "\\\\e", text)
    gsub(/-/, "\\\\-", text)
    gsub(/'/, "\\\\(aq", text)
    return "\\&" text
}

function bold(text, mark,    parts, count, i) {
    count = split(text, parts, mark)
    text = parts[1]
    for (i = 2; i <= count; i++)
        text = text (i % 2 ? "\\fR" : "\\fB") parts[i]
    return text
}

# A link to another page keeps that page's name.
function unlink(text,    link, file) {
    while (match(text, /\[[^][]*\]\([^)]*\)/)) {
        split(substr(text, RSTART + 1, RLENGTH - 2), link, /\]\(/)
        file = link[2]
        sub(/#.*/, "", file)
        text = substr(text, 1, RSTART - 1) link[1] (file == "" || file == link[1] ? "" : " (" file ")") \
            substr(text, RSTART + RLENGTH)
    }
    return text
}

function prose(text) {
    return bold(bold(escape(unlink(text)), "`"), "[*][*]")
}

function enter(next_block) {
    if (block == next_block)
        return
    if (block == "code")
        print ".EE\n.RE"
    if (next_block == "code")
        print ".PP\n.RS 4\n.EX"
    if (next_block == "text")
        print ".PP"
    block = next_block
}

function entry(term, text) {
    print ".TP\n" prose(term) "\n" prose(text)
}

# The last column is the text, and the others make the term. An empty first cell repeats the one above.
function row(line,    cells, count, i, term) {
    gsub(/\\\|/, "\001", line)
    count = split(line, cells, / *\| */) - 1
    for (i = 2; i <= count; i++)
        gsub(/\001/, "|", cells[i])
    if (block != "table") {
        enter("table")
        for (i = 2; i <= count; i++)
            heads[i] = tolower(cells[i])
        return
    }
    if (cells[2] ~ /^:?---/)
        return
    term = first = cells[2] == "" ? first : cells[2]
    for (i = 3; i < count; i++)
        if (cells[i] != "")
            term = term (heads[i] == "key" ? " " cells[i] : " (" heads[i] ": " cells[i] ")")
    entry(term, cells[count])
}

BEGIN {
    printf ".TH %s %s %s \"nigh %s\"\n.nr HY 0\n.nh\n.ad l\n", toupper(page), section, date, version
    name = page
    gsub(/-/, "\\\\-", name)
    print ".SH NAME\n" name " \\- " summary
}

/^```/ { fenced = !fenced; enter(fenced ? "code" : ""); next }
fenced { print escape($0); next }
/^# / { pending = ".SH DESCRIPTION"; next }
/^$/ { enter(""); next }
/^## / { enter(""); pending = ""; print ".SH " prose(/\[/ ? substr($0, 4) : toupper(substr($0, 4))); next }
pending { print pending; pending = "" }
/^### / { enter(""); print ".SS " prose(substr($0, 5)); next }
/^\|/ { row($0); next }
/^: / { enter("list"); split(substr($0, 3), pair, "\t"); entry(pair[1], pair[2]); next }
/^- / { enter("list"); print ".IP \\(bu 2\n" prose(substr($0, 3)); next }
/^ / && block == "list" { sub(/^ +/, ""); print prose($0); next }
/^ / { enter("code"); print escape(substr($0, 3)); next }
{ enter("text"); print prose($0) }

END {
    enter("")
    print ".SH SEE ALSO\n" prose(see_also)
    print ".PP\nThe whole manual is in share/doc/nigh/docs, under the prefix that nigh is installed in."
}
