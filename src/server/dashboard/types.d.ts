// The server's answers, as docs/openapi.json describes them.

export type Attributes = Record<string, string>;

export interface Quota {
  limit: number;
  window_ms?: number;
  months?: number;
  burst?: number;
  queue?: number;
}

export interface RuleFigures {
  name: string;
  admitted: number;
  denied: number;
  shadow_denials: number;
}

export interface Rule extends RuleFigures, Quota {
  algorithm: string;
  key: string[];
  unit: string;
  shadow: boolean;
  reads: string[];
  conditions_read: string[];
  when?: string[];
  override_count: number;
  overrides?: (Quota & { when: string[] })[];
  limit_from?: string;
  anchor_from?: string;
  timezone?: string;
  ignore_case?: string[];
  missing?: "reject";
  on_failure?: string;
  block_ms?: number[];
  count?: string;
  shards?: number;
  prefetch?: true;
  guard?: Quota;
  fair_by?: string;
  adapt?: true;
  limit_in_force?: number;
}

export interface Stats {
  version: string;
  store: "memory" | "redis";
  ready: boolean;
  trouble: string;
  admin: "granted" | "needs_token" | "off";
  instances: number;
  waiters: number;
  reload_errors: string[];
  requests: { by_reason: Record<string, number>; unmatched: number; degraded: number };
  bans: number;
  has_credentials: boolean;
  has_envoy_config: boolean;
  declared_attributes: string[];
  /** Envoy's limits and removed rules have only figures. */
  rules: (Rule | RuleFigures)[];
  most_denied: { rule: string; key: string; values?: string[]; denials: number }[];
  digests: Record<string, string[]>;
}

export interface Limit {
  name: string;
  allowed: boolean;
  limit: number;
  used: number;
  remaining: number;
  reset_after_ms: number;
  shadow?: true;
}

export interface Decision {
  allowed: boolean;
  reason: string;
  degraded: boolean;
  retry_after_ms: number | null;
  wait_ms: number;
  detail?: string;
  limits: Limit[];
}

export interface ExplainedRule extends Partial<Quota> {
  name: string;
  key?: string;
  kept_out_by?: { kind: string; message: string }[];
  limit_source?: "rule" | "override" | "limit_from" | "stored";
  credit?: number;
  overrides?: { index: number; applies: boolean }[];
}

export interface Explanation {
  attributes: Attributes;
  refusal?: string;
  rules: ExplainedRule[];
}

export interface Usage {
  attributes: Attributes;
  limit: number;
  used: number;
  remaining: number;
  reset_after_ms: number;
  blocked?: true;
  limit_assumed?: true;
  share?: number;
}

export interface Override {
  rule: string;
  attributes: Attributes;
  limit: number;
  burst?: number;
  for_ms?: number;
}

export interface Ban {
  attributes: Attributes;
  note?: string;
  for_ms?: number;
}

export interface Page<Item> {
  items: Item[];
  cursor: string | null;
}
