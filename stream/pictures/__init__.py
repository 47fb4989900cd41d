"""Pictures of visits: taken by workers, chosen by the classifier, and held by the service."""
