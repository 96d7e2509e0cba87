// The parts of the REST API's replies that the console reads.

import type { Named } from "./sql";
import type { Row } from "./values";

export interface Parameter {
  name: string;
  type: string;
  value: string;
}

export interface QueryStats {
  throttled_time_micros: number;
  plan_time_micros: number;
  execute_time_micros: number;
  cpu_time_micros: number;
  filter_time_micros: number;
  fetch_time_micros: number;
  aggregate_time_micros: number;
  spilled_bytes: number;
  segments: number;
  segments_skipped: number;
  rows_scanned: number;
  indexes: string[];
}

export interface QueryReply {
  results: Row[];
  column_fields?: { name: string }[];
  query_errors?: { message: string }[];
  warnings?: string[];
  last_offset?: string;
  stats: QueryStats;
}

export interface Source {
  id: string;
  name: string;
  integration_name?: string;
  status: {
    state: string;
    message?: string;
    total_processed_items: number;
    refused_items: number;
    lag_items: number;
    lag_bytes: number;
    delay_ms: number;
    needs_resync: boolean;
    last_processed_at?: string;
  };
}

export interface Collection extends Named {
  description: string;
  created_at: string;
  status: string;
  sources: Source[];
  field_mapping_query?: { sql: string };
  retention_secs?: number;
  stats: {
    doc_count: number;
    total_size: number;
    total_index_size: number;
    column_index_size: number;
    inverted_index_size: number;
    row_index_size: number;
  };
}

export interface View extends Named {
  description: string;
  modified_at: string;
  query_sql?: string;
  collections?: string[];
  entities?: string[];
}

export interface LambdaVersion extends Named {
  version: string;
  description: string;
  created_at: string;
  created_by: string;
  public_access_id?: string;
  sql: { query: string; default_parameters: Parameter[] };
  stats: { last_executed?: string; last_execution_error?: string; last_execution_error_message?: string };
}

export interface Integration {
  name: string;
  description: string;
  created_at: string;
  collections: Named[];
}

export interface Sample {
  documents: Row[];
  notes: string[];
}
