// The gateway's API, and the shapes of its replies.

/**
 * @typedef {[name: string, fromMs: number, toMs: number]} Span
 * @typedef {{queued: number, running: number, frozen: number}} Counts
 * @typedef {Record<'cpu_s' | 'wait_s' | 'memory_peak_bytes' | 'io_bytes' | 'net_rx_bytes' | 'net_tx_bytes',
 *   number | null>} Usage
 * @typedef {{id: number, state: string, reason: string | null, for: string | null, proximity: string,
 *   need: string | null, need_from: string | null, weight: number | null, paused: boolean, usage: Usage,
 *   run_s: number, frozen_s: number, submitted_at: string, ended_at: string | null, host?: string | null,
 *   host_unreachable?: boolean}} Job
 * @typedef {Job & {title: string, command: string, spans: Span[], window: Span[], named: boolean,
 *   service: string | null, service_state: string | null, array: number | null, array_index: number | null,
 *   progress: {fraction: number | null, text: string | null} | null, left_s: number | null,
 *   fold: {jobs: number, tasks: Record<string, number>} | null}} Row
 * @typedef {Job & {name: string | null, argv: string[], when: string[] | null, account: string | null,
 *   result: string | null, result_bytes: number | null, result_error: string | null,
 *   resources: Record<string, number>, cleanup_outcome: {state: string, reason: string | null} | null}} JobRecord
 * @typedef {{subject: string, uid: number, proximity: string, nearest: string | null, jobs: Counts,
 *   services?: number}} Subject
 * @typedef {{now_ms: number, counts: Counts & {ended: number, subjects: number}, subjects: Subject[],
 *   rows: Record<'running' | 'started' | 'queued' | 'ended', number>,
 *   running: Row[], started: Row[], queued: Row[], ended: Row[]}} Overview
 * @typedef {{policy: string, slots: number, slots_used: number, draining: boolean, store_error: string | null,
 *   pressure: {short: boolean}, jobs: Record<string, number>, results: Record<string, number> | null,
 *   services: Record<string, number> | null, fleet_error?: string | null,
 *   fleet?: {host: string, held?: string | null, slots?: number, slots_used?: number}}} Status
 * @typedef {{uid: number, name: string, scopes: string[], subject: string | null}} Identity
 */

const TOKEN_KEY = 'nigh-token';
const PATIENCE_MS = 30000; // longer than the gateway holds a poll, or the agent waits for a file

export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @type {(ms: number) => AbortSignal} */
const timeLimit = (ms) => /** @type {any} */ (AbortSignal).timeout(ms); // which older type libraries lack

/** The token is kept for this tab only. */
export const token = {
  get: () => sessionStorage.getItem(TOKEN_KEY),
  set: (/** @type {string} */ value) => sessionStorage.setItem(TOKEN_KEY, value),
  forget: () => sessionStorage.removeItem(TOKEN_KEY),
};

/**
 * @param {string} method @param {string} path @param {object} [body]
 * @param {AbortSignal} [signal] Ends the request, in place of the time limit.
 */
async function request(method, path, body, signal) {
  // fetch() would report a token that cannot go in a header as a fault of the network.
  if (!/^[!-~]+$/.test(token.get() ?? '')) throw new Refusal(401, 'that is not a token');
  const response = await fetch(`v1/${path}`, {
    method,
    headers: { Authorization: `Bearer ${token.get()}`, ...(body && { 'Content-Type': 'application/json' }) },
    body: body && JSON.stringify(body),
    cache: 'no-store',
    signal: signal ?? timeLimit(PATIENCE_MS),
  });
  if (response.ok) return response;
  const reply = await response.json().catch(() => ({}));
  throw new Refusal(response.status, reply.error ?? `the gateway answered ${response.status}`);
}

/** @param {string} method @param {string} path @param {object} [body] @returns {Promise<any>} */
export async function call(method, path, body) {
  return (await request(method, path, body)).json();
}

// A link could not carry the token.
/** @param {number} id */
export async function fetchResult(id) {
  const response = await request('GET', `jobs/${id}/result`, undefined, new AbortController().signal); // of any size
  const name = /filename="(.*)"/.exec(response.headers.get('Content-Disposition') ?? '')?.[1] ?? 'result';
  return { name, blob: await response.blob() };
}

/**
 * Waits, as a person, until the job has ended.
 * @param {number} id @param {AbortSignal} signal
 */
export async function awaitJob(id, signal) {
  const response = await request('GET', `jobs/${id}/result?wait=true&hangup=keep`, undefined, signal);
  await response.body?.cancel();
}

/** @param {string} path @param {Record<string, string | number | null>} [query] Nulls are left out. */
export function get(path, query = {}) {
  const pairs = Object.entries(query).filter(([, value]) => value !== null);
  const text = pairs.map(([key, value]) => `${key}=${encodeURIComponent(String(value))}`).join('&');
  return call('GET', text ? `${path}?${text}` : path);
}

/**
 * No answer came from the agent, so a change may or may not have been made.
 * @param {unknown} error
 */
export const isOutage = (error) => !(error instanceof Refusal) || error.status > 500;

/** @param {unknown} error */
export function explain(error) {
  if (error instanceof Refusal) return error.message;
  const timedOut = error instanceof DOMException && ['TimeoutError', 'AbortError'].includes(error.name);
  return timedOut ? 'the agent does not answer' : 'the gateway does not answer';
}
