"""Invented reports for the review page. Studies are numbered in this order, from 00."""

TRAINING = {
    "Small left pleural effusion. Basilar atelectasis. No pneumothorax.": 9,
    "Large right pleural effusion. Cardiomegaly.": 7,
    "Cardiomegaly. Possible pleural effusion. Pulmonary edema.": 5,
    "Pulmonary nodule. Emphysema.": 5,
    "There is a lung mass. Scarring.": 4,
    "Scoliosis. Hiatal hernia.": 3,
    "Left pneumothorax.": 1,
    "No pneumothorax. The lungs are waterlogged.": 3,
    "No pleural effusion. Clear lungs.": 20,
}
TESTING = {"Rib fracture. Moderate left pleural effusion.": 3}

EFFUSION, NODULE, PNEUMOTHORAX, UNREAD = (f"ward-study{number:02}" for number in (0, 21, 33, 34))
