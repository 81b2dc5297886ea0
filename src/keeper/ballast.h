/* Each mapping of the keeper is copied into every child and torn down again at its exec, which is a third of
 * what starting a job costs the keeper. */
#pragma once

/* Keeps the libraries that only the keeper itself calls out of its children. After this, code that runs
 * between a clone and its exec may call libc alone. */
void ballast_drop(void);
