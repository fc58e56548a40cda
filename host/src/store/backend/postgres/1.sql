-- Version 1. A migration never changes once it is released: add another.

-- An item's bytes are its `value` and then its parts, each of which replaces all from its position on.
CREATE TABLE wasm_exec_items (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    area text NOT NULL,
    owner text NOT NULL,
    name text COLLATE "C" NOT NULL,
    value bytea,
    length bigint NOT NULL DEFAULT 0,
    generation bigint NOT NULL,
    changed_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- Each claim raises the fence, and a write must name the current one.
    fence bigint NOT NULL DEFAULT 0,
    leased_until timestamptz NOT NULL DEFAULT '-infinity',
    UNIQUE (area, owner, name)
) WITH (fillfactor = 70);

CREATE TABLE wasm_exec_parts (
    item bigint NOT NULL REFERENCES wasm_exec_items ON DELETE CASCADE,
    position bigint NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (item, position)
);

-- Encrypted bytes do not compress.
ALTER TABLE wasm_exec_items ALTER value SET STORAGE EXTERNAL;
ALTER TABLE wasm_exec_parts ALTER data SET STORAGE EXTERNAL;

CREATE TABLE wasm_exec_turns (
    allowance text NOT NULL,
    until timestamptz NOT NULL
);
CREATE INDEX ON wasm_exec_turns (allowance, until);

-- Counts a call against every allowance, or else gives the seconds until one that is full has room.
CREATE FUNCTION wasm_exec_take_turn(names text[], calls bigint[], periods float8[]) RETURNS float8 AS $$
DECLARE
    wait float8;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended(name, 0)) FROM (SELECT unnest(names) AS name ORDER BY 1) AS sorted;
    DELETE FROM wasm_exec_turns WHERE allowance = ANY (names) AND until <= clock_timestamp();
    SELECT max(extract(epoch FROM oldest - clock_timestamp())) INTO wait
    FROM unnest(names, calls) AS wanted (name, most),
        LATERAL (SELECT count(*) AS taken, min(until) AS oldest FROM wasm_exec_turns WHERE allowance = name) AS used
    WHERE taken >= most;
    IF wait IS NULL THEN
        INSERT INTO wasm_exec_turns
        SELECT name, clock_timestamp() + make_interval(secs => period) FROM unnest(names, periods) AS wanted (name, period);
    END IF;
    RETURN wait;
END
$$ LANGUAGE plpgsql;
