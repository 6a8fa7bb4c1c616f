# Judges one file's TAP output for tests/run. Takes test, status, seconds and totals.

/^1\.\.[0-9]+/ { planned += substr($1, 4); has_plan = 1; next }

# cmocka 1.1.5 writes a skip as "not ok".
/^(not )?ok [0-9]+ (.* )?# (skip|SKIP)/ {
    skipped++
    sub(/^(not )?ok [0-9]+ /, "")
    skips = skips "    skipped: " $0 "\n"
    next
}
/^ok [0-9]/ { passed++; next }
/^not ok [0-9]/ { failed++ }
{ details = details "    " $0 "\n" }

END {
    ran = passed + failed + skipped
    if (status == 124)
        problem = "timed out"
    else if (!has_plan)
        problem = "printed no plan (status " status ")"
    else if (ran != planned || !planned)
        problem = "ran " ran " of " planned " tests (status " status ")"
    else if (status && !failed)
        problem = "ended with status " status
    if (problem) {
        failed++
        details = details "    " test " " problem "\n"
    }
    printf "%s %s (%d of %d, %d s)\n", failed ? "FAIL" : "ok  ", test, passed, planned, seconds
    printf "%s%s", skips, failed ? details : ""
    print passed + 0, failed + 0, skipped + 0 >> totals
}
