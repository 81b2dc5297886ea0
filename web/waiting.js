// The person at a job's open panel waits for that job. One request stays open to say so. It is not renewed,
// since each new one would count as later news than the subject's `out`.
import { awaitJob } from './api.js';

const RETRY_MS = 2000; // after a refusal, or a lost connection

/** @type {{id: number, stop: AbortController} | null} */
let current = null;

/** @param {number | null} id Null to wait for none. Saying the same again changes nothing. */
export function waitFor(id) {
  if (id === current?.id) return;
  current?.stop.abort();
  const mine = id === null ? null : { id, stop: new AbortController() };
  current = mine;
  if (mine === null) return;
  const allowRetry = () => setTimeout(() => { if (current === mine) current = null; }, RETRY_MS);
  awaitJob(mine.id, mine.stop.signal).catch(allowRetry);
}
