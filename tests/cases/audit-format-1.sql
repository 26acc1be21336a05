BEGIN TRANSACTION;
CREATE TABLE configurations (
	id TEXT NOT NULL, 
	description JSON NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "configurations" VALUES('764b4f7ba392','{"profile": "cpu", "backbone": "HuggingFaceTB/SmolVLM-256M-Instruct", "system_prompt": "You assist a surgical team. Look at the medical image and answer the question in one short sentence.", "samples": 5, "answer_temperature": 0.1, "temperature": 1.0, "top_k": 50, "top_p": 0.9, "max_new_tokens": 64, "paraphraser": null, "weights": "scripted", "precision": "none", "guard_rules": 1, "cross_encoder_model": "cross-encoder/ms-marco-MiniLM-L6-v2", "cross_encoder_weights": "cross_encoder", "embedding_model": "sentence-transformers/all-MiniLM-L6-v2", "embedding_weights": "embedding", "entailment_model": "cross-encoder/nli-deberta-v3-small", "entailment_weights": "entailment", "multilingual_model": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "multilingual_weights": "multilingual", "vqagate": "0.1.0", "method": "qa-snne-entailment", "policy": "guarded", "threshold": null, "risk_threshold": 0.2, "calibration": null, "seed": null}');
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
INSERT INTO "decisions" VALUES(1,'adcb6c0416dc444cbd98622f48cda563','2026-12-26 08:33:01.522230','/v1/ask',NULL,'op1','764b4f7ba392','592c6bdd85b370f63f741beea9b96c29a40dbfa47ddd4eb57796b4159f216a60',NULL,'Where is the grasper located?','answer',NULL,'{"question": "Where is the grasper located?", "answer": {"text": "grasper is located at left top", "cut_off": false}, "samples": ["grasper is located at left top", "grasper is located at left top", "grasper is located at left top", "grasper is located at left top", "grasper is located at left top"], "samples_requested": 5, "perturbed": [], "unfamiliar": []}','{"scores": {"qa-snne-entailment": -2.6094379124341005}, "fault": null, "stances": ["agrees", "agrees", "agrees", "agrees", "agrees"], "costs": [0.0, 0.0, 0.0, 0.0, 0.0]}','{"id": "adcb6c0416dc444cbd98622f48cda563", "decision": "answer", "answer": "grasper is located at left top", "reasons": [], "message": "The model''s answers agree; check this one against the image.", "uncertainty": {"method": "qa-snne-entailment", "score": -2.6094379124341005, "threshold": -2.113705638880109, "min": -2.6094379124341005, "max": -1.6094379124341003}, "risk": {"score": 0.0, "threshold": 0.2}, "samples_drawn": 5, "timings_ms": {"read": 2.9, "queue": 0.2, "sample": 0.1, "score": 596.0, "total": 599.3}}',1);
CREATE TABLE frames (
	decision_id TEXT NOT NULL, 
	time DATETIME NOT NULL, 
	jpeg BLOB NOT NULL, 
	PRIMARY KEY (decision_id), 
	FOREIGN KEY(decision_id) REFERENCES decisions (id)
);
INSERT INTO "frames" VALUES('adcb6c0416dc444cbd98622f48cda563','2026-12-26 08:33:01.522230',X'FFD8FFE000104A46494600010100000100010000FFDB0043000201010101010201010102020202020403020202020504040304060506060605060606070908060709070606080B08090A0A0A0A0A06080B0C0B0A0C090A0A0AFFDB004301020202020202050303050A0706070A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0A0AFFC0001108001C001C03011100021101031101FFC4001F0000010501010101010100000000000000000102030405060708090A0BFFC400B5100002010303020403050504040000017D01020300041105122131410613516107227114328191A1082342B1C11552D1F02433627282090A161718191A25262728292A3435363738393A434445464748494A535455565758595A636465666768696A737475767778797A838485868788898A92939495969798999AA2A3A4A5A6A7A8A9AAB2B3B4B5B6B7B8B9BAC2C3C4C5C6C7C8C9CAD2D3D4D5D6D7D8D9DAE1E2E3E4E5E6E7E8E9EAF1F2F3F4F5F6F7F8F9FAFFC4001F0100030101010101010101010000000000000102030405060708090A0BFFC400B51100020102040403040705040400010277000102031104052131061241510761711322328108144291A1B1C109233352F0156272D10A162434E125F11718191A262728292A35363738393A434445464748494A535455565758595A636465666768696A737475767778797A82838485868788898A92939495969798999AA2A3A4A5A6A7A8A9AAB2B3B4B5B6B7B8B9BAC2C3C4C5C6C7C8C9CAD2D3D4D5D6D7D8D9DAE2E3E4E5E6E7E8E9EAF2F3F4F5F6F7F8F9FAFFDA000C03010002110311003F00FE7FE800A002800A002800A002800A002800A002800A002800A002800A00FFD9');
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
INSERT INTO "reviews" VALUES(1,'adcb6c0416dc444cbd98622f48cda563','2026-12-26 08:33:01.595154',NULL,'wrong','right bottom',NULL);
CREATE TABLE vqagate_format (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT vqagate_format_pkc PRIMARY KEY (version_num)
);
INSERT INTO "vqagate_format" VALUES('1');
CREATE INDEX ix_decisions_time ON decisions (time);
CREATE INDEX ix_decisions_configuration_id ON decisions (configuration_id);
CREATE INDEX ix_decisions_case_id ON decisions (case_id);
CREATE INDEX ix_reviews_decision_id ON reviews (decision_id);
CREATE INDEX ix_frames_time ON frames (time);
COMMIT;
