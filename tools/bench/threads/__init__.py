"""Times the runtime's threads against pthreadpool's."""
