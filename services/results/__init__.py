"""What users take from image sessions: pictures, exports, reports, the clean view and reviews."""
