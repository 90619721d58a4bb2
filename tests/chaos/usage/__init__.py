"""The chaos test of licences, associations and QOS. Like its parent, it shares no code with sledger."""
