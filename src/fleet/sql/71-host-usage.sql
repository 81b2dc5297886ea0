-- What the fleet's started jobs hold on each host. A frozen job keeps its resources, but not its slots.
CREATE FUNCTION host_usage() RETURNS TABLE (host text, usage jsonb) LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY
    WITH held AS (
        SELECT a.host, part.resource, sum(part.count) AS count
        FROM attempts a,
             LATERAL (SELECT state FROM states s WHERE s.job = a.job AND state <> 'queued' OFFSET 0) s,
             LATERAL (SELECT replace(spec, '\u0000', '\u0001')::jsonb AS spec FROM jobs WHERE id = a.job OFFSET 0) j,
             LATERAL (SELECT NULL AS resource, coalesce((j.spec->>'cpus')::bigint, 1) AS count WHERE s.state = 'running'
                      UNION ALL SELECT split_part(want, '=', 1), split_part(want, '=', 2)::bigint
                      FROM jsonb_array_elements_text(j.spec->'resource') want) part
        GROUP BY 1, 2)
    SELECT held.host, jsonb_strip_nulls(jsonb_build_object(
        'slots_used', sum(count) FILTER (WHERE resource IS NULL),
        'resources_used', jsonb_object_agg(resource, count) FILTER (WHERE resource IS NOT NULL)))
    FROM held GROUP BY 1;
END $$;
