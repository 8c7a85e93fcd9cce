"""Scores. Pictures are made once and features extracted once; a metric is a function of those."""
