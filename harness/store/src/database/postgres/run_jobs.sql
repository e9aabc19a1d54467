-- Runs each job's calls in order, and returns whether its guard, which is the first call, changed a row.
-- This is a template for `format!`, which functions.rs fills in.
CREATE OR REPLACE FUNCTION {prefix}_run_jobs(jobs jsonb) RETURNS SETOF boolean LANGUAGE plpgsql AS $$
DECLARE
    calls jsonb;
    cells jsonb;
    changed boolean;
    guard_passed boolean;
BEGIN
    FOR calls IN SELECT jsonb_array_elements(jobs) LOOP
        guard_passed := true;
        FOR place IN 0 .. jsonb_array_length(calls) - 1 LOOP
            cells := calls -> place -> 'cells';
            CASE (calls -> place -> 'function')::integer
                {branches}
            END CASE;
            guard_passed := changed OR place > 0;
            EXIT WHEN NOT guard_passed;
        END LOOP;
        RETURN NEXT guard_passed;
    END LOOP;
END $$;
