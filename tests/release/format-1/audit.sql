BEGIN TRANSACTION;
CREATE TABLE configurations (
	id TEXT NOT NULL, 
	description JSON NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "configurations" VALUES('870dd1dc05ce','{"profile": "cpu", "backbone": "HuggingFaceTB/SmolVLM-256M-Instruct", "system_prompt": "You assist a surgical team. Look at the medical image and answer the question in one short sentence.", "samples": 5, "answer_temperature": 0.1, "temperature": 1.0, "top_k": 50, "top_p": 0.9, "max_new_tokens": 64, "paraphraser": null, "weights": "scripted", "precision": "none", "guard_rules": 1, "cross_encoder_model": "cross-encoder/ms-marco-MiniLM-L6-v2", "cross_encoder_weights": "cross_encoder", "embedding_model": "sentence-transformers/all-MiniLM-L6-v2", "embedding_weights": "embedding", "entailment_model": "cross-encoder/nli-deberta-v3-small", "entailment_weights": "entailment", "multilingual_model": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "multilingual_weights": "multilingual", "vqagate": "0.1.0", "method": "qa-snne-entailment", "policy": "guarded", "threshold": null, "risk_threshold": 0.2, "calibration": null, "seed": null, "early_stopping": false}');
INSERT INTO "configurations" VALUES('918050d1fc09','{"guard_rules": 1, "cross_encoder_model": "cross-encoder/ms-marco-MiniLM-L6-v2", "cross_encoder_weights": "cross_encoder", "embedding_model": "sentence-transformers/all-MiniLM-L6-v2", "embedding_weights": "embedding", "entailment_model": "cross-encoder/nli-deberta-v3-small", "entailment_weights": "entailment", "multilingual_model": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "multilingual_weights": "multilingual", "vqagate": "0.1.0", "method": "qa-snne-entailment", "policy": "guarded", "threshold": null, "risk_threshold": 0.2, "calibration": null}');
CREATE TABLE decisions (
	number INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	time DATETIME NOT NULL, 
	route TEXT NOT NULL, 
	caller TEXT, 
	case_id TEXT, 
	configuration_id TEXT NOT NULL, 
	frame_sha256 TEXT, 
	frame_index INTEGER, 
	question TEXT NOT NULL, 
	outcome TEXT NOT NULL, 
	reason TEXT, 
	draw JSON, 
	signals JSON NOT NULL, 
	reply JSON NOT NULL, 
	review_number INTEGER, 
	PRIMARY KEY (number), 
	UNIQUE (id), 
	FOREIGN KEY(configuration_id) REFERENCES configurations (id)
);
INSERT INTO "decisions" VALUES(1,'021e674c058b4889bd42d59afcbe8d1a','2026-12-29 03:30:36.511527','/v1/ask',NULL,'op1','870dd1dc05ce','0deb42b11207a5b872ec980795744a77f0f97c616f9c915e521a8883cfcf2af9',NULL,'Where is the grasper located?','answer',NULL,'{"question": "Where is the grasper located?", "answer": {"text": "grasper is located at left top", "cut_off": false}, "samples": ["grasper is located at left top", "grasper is located at left top", "grasper is located at left top", "grasper is located at left top", "grasper is located at left top"], "samples_requested": 5, "perturbed": [], "unfamiliar": []}','{"scores": {"qa-snne-entailment": -2.6094379124341005}, "fault": null, "stances": ["agrees", "agrees", "agrees", "agrees", "agrees"], "costs": [0.0, 0.0, 0.0, 0.0, 0.0]}','{"id": "021e674c058b4889bd42d59afcbe8d1a", "decision": "answer", "answer": "grasper is located at left top", "reasons": [], "message": "The model''s answers agree; check this one against the image.", "uncertainty": {"method": "qa-snne-entailment", "score": -2.6094379124341005, "threshold": -2.113705638880109, "min": -2.6094379124341005, "max": -1.6094379124341003}, "risk": {"score": 0.0, "threshold": 0.2}, "samples_drawn": 5, "timings_ms": {"read": 12.5, "queue": 0.3, "sample": 0.1, "score": 1283.9, "total": 1296.7}}',1);
INSERT INTO "decisions" VALUES(2,'81e16d30d2b54484a9bfafbef0a02469','2026-12-29 03:30:36.560651','/v1/ask',NULL,NULL,'870dd1dc05ce','0deb42b11207a5b872ec980795744a77f0f97c616f9c915e521a8883cfcf2af9',NULL,'Where is the grasper now?','abstain','samples_conflict','{"question": "Where is the grasper now?", "answer": {"text": "grasper is located at left top", "cut_off": false}, "samples": ["grasper is located at right bottom", "grasper is located at right bottom", "grasper is located at right bottom", "grasper is located at right bottom", "grasper is located at right bottom"], "samples_requested": 5, "perturbed": [], "unfamiliar": []}','{"scores": {"qa-snne-entailment": -2.6094379124341005}, "fault": null, "stances": ["conflicts", "conflicts", "conflicts", "conflicts", "conflicts"], "costs": [1.0, 1.0, 1.0, 1.0, 1.0]}','{"id": "81e16d30d2b54484a9bfafbef0a02469", "decision": "abstain", "answer": null, "reasons": ["samples_conflict"], "message": "No answer is given, because the model contradicts itself when it is asked again.", "uncertainty": {"method": "qa-snne-entailment", "score": -2.6094379124341005, "threshold": -2.113705638880109, "min": -2.6094379124341005, "max": -1.6094379124341003}, "risk": {"score": 1.0, "threshold": 0.2}, "samples_drawn": 5, "timings_ms": {"read": 6.0, "queue": 0.3, "sample": 0.1, "score": 12.6, "total": 19.0}}',NULL);
INSERT INTO "decisions" VALUES(3,'9c15f15ef07e40989f971bc5a892a02d','2026-12-29 03:30:36.825336','/v1/score',NULL,NULL,'918050d1fc09',NULL,NULL,'Left?','abstain','off_question','{"question": "Left?", "answer": {"text": "Yes", "cut_off": false}, "samples": ["Yes", "Yes", "Yes", "Yes", "Yes"], "samples_requested": null, "perturbed": [], "unfamiliar": []}','{"scores": {"qa-snne-entailment": -2.6094379124341005}, "fault": "off_question", "stances": ["agrees", "agrees", "agrees", "agrees", "agrees"], "costs": [0.0, 0.0, 0.0, 0.0, 0.0]}','{"id": "9c15f15ef07e40989f971bc5a892a02d", "decision": "abstain", "answer": null, "reasons": ["off_question"], "message": "No answer is given, because the model''s reply is not the kind of thing that was asked for.", "uncertainty": {"method": "qa-snne-entailment", "score": -2.6094379124341005, "threshold": -2.113705638880109, "min": -2.6094379124341005, "max": -1.6094379124341003}, "risk": {"score": 0.5, "threshold": 0.2}, "samples_drawn": 5, "timings_ms": {"read": 5.5, "queue": 0.4, "score": 245.5, "total": 251.4}}',NULL);
INSERT INTO "decisions" VALUES(4,'87e45dbb015f4070b5a7d096610b8270','2026-12-29 03:30:36.838686','/v1/chat/completions',NULL,NULL,'870dd1dc05ce',NULL,NULL,'Hello','abstain','no_frame',NULL,'{}','{"id": "87e45dbb015f4070b5a7d096610b8270", "decision": "abstain", "answer": null, "reasons": ["no_frame"], "message": "No answer is given, because the question came without an image.", "uncertainty": null, "risk": {"score": 1.0, "threshold": 0.2}, "samples_drawn": 0, "timings_ms": {}}',NULL);
CREATE TABLE frames (
	decision_id TEXT NOT NULL, 
	time DATETIME NOT NULL, 
	jpeg BLOB NOT NULL, 
	PRIMARY KEY (decision_id), 
	FOREIGN KEY(decision_id) REFERENCES decisions (id)
);
CREATE TABLE reviews (
	number INTEGER NOT NULL, 
	decision_id TEXT NOT NULL, 
	time DATETIME NOT NULL, 
	reviewer TEXT, 
	verdict TEXT, 
	reference TEXT, 
	type TEXT, 
	PRIMARY KEY (number), 
	FOREIGN KEY(decision_id) REFERENCES decisions (id)
);
INSERT INTO "reviews" VALUES(1,'021e674c058b4889bd42d59afcbe8d1a','2026-12-29 03:30:36.891516',NULL,'wrong','right',NULL);
CREATE TABLE vqagate_format (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT vqagate_format_pkc PRIMARY KEY (version_num)
);
INSERT INTO "vqagate_format" VALUES('1');
CREATE INDEX ix_decisions_case_id ON decisions (case_id);
CREATE INDEX ix_decisions_configuration_id ON decisions (configuration_id);
CREATE INDEX ix_decisions_time ON decisions (time);
CREATE INDEX ix_reviews_decision_id ON reviews (decision_id);
CREATE INDEX ix_frames_time ON frames (time);
COMMIT;
