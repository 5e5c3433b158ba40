import type { HostRequest, WorkId, WireDecision } from '../../generated/wire';
import { isRecord, toText } from '../../shared/json';
import { check, type Check } from '../../shared/options';
import type { ApprovalRequest } from '../../report/report';

/** Yes, no, no with a reason, or yes with other text. An edit that is not a string is written as JSON. */
export type ApprovalDecision = boolean | { approved: boolean; reason?: string } | { edit: unknown };

const DECISION_KEYS = new Set(['approved', 'reason', 'edit']);

/** A misspelt `edit` must not pass as a plain yes. A form may send `edit: null` for no edit. */
function isDecision(value: unknown): boolean {
  if (!isRecord(value)) return typeof value === 'boolean';
  if (!Object.keys(value).every((key) => DECISION_KEYS.has(key))) return false;
  return hasEdit(value) ? (value.approved ?? true) === true : typeof value.approved === 'boolean';
}

function hasEdit(decision: object): decision is { edit: unknown } & Record<string, unknown> {
  return 'edit' in decision && decision.edit !== undefined && decision.edit !== null;
}

export const approvalsCheck: Check = check(
  'an object of true, false, { approved, reason } or { edit }, by request id',
  (value) => {
    return isRecord(value) && Object.values(value).every(isDecision);
  },
);

export function wireDecision(decision: ApprovalDecision): WireDecision {
  if (typeof decision === 'boolean') return decision ? 'yes' : { no: '' };
  if (hasEdit(decision)) return { edit: toText(decision.edit) };
  const { approved, reason } = decision as { approved: boolean; reason?: string };
  return approved ? 'yes' : { no: toText(reason) };
}

/** By visit and item, so that the order does not depend on timing. */
export function inRunOrder(asks: [WorkId, ApprovalRequest][]): ApprovalRequest[] {
  return asks
    .toSorted(([one], [other]) => one.visit - other.visit || (one.item ?? 0) - (other.item ?? 0))
    .map(([, request]) => request);
}

export function approvalRequest(
  { id, kind, tool, text }: HostRequest & { type: 'approval' },
  task: string,
  index: number | null,
): ApprovalRequest {
  const where = { ...(index !== null && { index }), ...(tool !== null && { tool }) };
  return { id, kind: kind as ApprovalRequest['kind'], task, ...where, text };
}
